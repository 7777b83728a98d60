import type { CrdTemplate } from "../helm/crd-templates.js";
import type { Draft } from "../helm/draft.js";
import { conditionsAround, tokenize, type Definitions, type Token } from "../helm/template.js";
import type { Finding } from "../model/finding.js";

/** A template that asks the cluster whether to render its CRD would give it to the hook at the first install, and never again. */
export function lookupGuards(
  { files, prefix }: Draft,
  { path, crds }: CrdTemplate,
  definitions: Definitions,
): Finding[] {
  const source = files.get(path)?.toString("utf8") ?? "";
  const answers = new Set<string>();
  const asksCluster = (text: string): boolean =>
    /\blookup +"apiextensions/.test(text) ||
    (text.includes("APIVersions.Has") && crds.some(({ group }) => text.includes(`"${group}/`)));
  const dependsOnCluster = (action: string): boolean =>
    asksCluster(action) ||
    [...action.matchAll(/"([^"]+)"|\$\w+/g)].some(
      ([word, name]) => answers.has(word) || asksCluster(definitions.get(name ?? "") ?? ""),
    );
  for (const { role, text } of tokenize(source)) {
    const variable = role === "control" ? /^\{\{-?\s*(\$\w+)\s*:?=/.exec(text)?.[1] : undefined;
    if (variable && dependsOnCluster(text)) answers.add(variable);
  }
  const printsCrd = ({ role, text }: Token): boolean => role === "output" || (role === "text" && /^kind:/m.test(text));
  if (!conditionsAround(source, printsCrd).some(dependsOnCluster)) return [];
  return (crds.length > 0 ? crds : [undefined]).map((crd) => ({
    code: "crd-unprotected",
    severity: "error",
    crd: crd?.name,
    message: `${prefix}${path} asks the cluster whether to render its CRD, so the hook may never get to upgrade it`,
    remedy: "Take that condition out, or use the Helm plugin. --allow crd-unprotected goes ahead.",
  }));
}
