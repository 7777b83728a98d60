import type { Finding } from "../model/finding.js";
import { valueAt } from "../model/path.js";
import { isRendered, templatesOf, type Draft } from "./draft.js";
import { documentsIn, prints, sourceOf, typesOf, type Definitions, type Token } from "./template.js";

/** What is left in templates/ that bears on CRDs. */
export function review(drafts: readonly Draft[], definitions: Definitions): Finding[] {
  return [...drafts.flatMap((draft) => reviewTemplates(draft, definitions)), ...unlabelled(drafts)];
}

function reviewTemplates(draft: Draft, definitions: Definitions): Finding[] {
  return templatesOf(draft)
    .filter(([path]) => isRendered(path))
    .flatMap(([path, text]): Finding[] => {
      const file = draft.prefix + path;
      const documents = documentsIn(text);
      const objects = documents.flatMap((tokens, at) => typesOf(tokens, definitions).map((type) => ({ ...type, at })));
      if (objects.some(({ kind }) => kind === "CustomResourceDefinition")) {
        const message = `${file} is a template of a CRD, so Helm goes on applying it, unchecked`;
        return [{ code: "crd-not-moved", severity: "warning", message }];
      }
      const hook = objects.find(
        ({ kind, isHook, at }) => isHook && (kind === "Job" || kind === "Pod") && mentionsCrds(documents[at] ?? []),
      );
      return hook ? [ownHook(draft, file, switchOf(documents, hook.at))] : [];
    });
}

/** In what it runs or is called, not in a comment or the name of a value. */
function mentionsCrds(document: readonly Token[]): boolean {
  const text = sourceOf(document.filter(({ role }) => role === "text")).replace(/(?:^|\s)#.*/g, "");
  return /(?<![a-z])crds?(?![a-z])|customresourcedefinition/i.test(text);
}

/** The value that the innermost plain `if` around a document depends on. */
function switchOf(documents: readonly Token[][], at: number): string | undefined {
  const own = documents[at] ?? [];
  const head = own.slice(
    0,
    Math.max(
      0,
      own.findIndex((token) => prints([token])),
    ),
  );
  const open: (string | undefined)[] = [];
  for (const { text } of [...documents.slice(0, at).flat(), ...head].filter(({ role }) => role === "control")) {
    if (/^\{\{-?\s*(?:end|else)\b/.test(text)) open.pop();
    if (/^\{\{-?\s*(?:if|else|range|with|block)\b/.test(text)) {
      open.push(/^\{\{-?\s*if +(?:and +)?(?:\$?\.Values\.[\w.]+ +)*\$?\.Values\.([\w.]+)/.exec(text)?.[1]);
    }
  }
  return open.findLast(Boolean);
}

function ownHook({ chart, prefix }: Draft, file: string, value: string | undefined): Finding {
  const isOff = value !== undefined && !valueAt(chart.values, value.split("."));
  const setting = `${value}=false${prefix ? ` in the values of the subchart ${chart.name}` : ""}`;
  const state = value === undefined ? "" : `; it is ${isOff ? "off" : "on"} by default`;
  return {
    code: "own-crd-hook",
    severity: isOff ? "info" : "warning",
    message: `${file} is a CRD hook of the chart's own, which would go past crdlift's checks${state}`,
    remedy: value === undefined ? "Turn it off if it writes or deletes CRDs." : `${isOff ? "Keep" : "Set"} ${setting}.`,
  };
}

function unlabelled(drafts: readonly Draft[]): Finding[] {
  const texts = drafts.flatMap(templatesOf).map(([, text]) => text);
  const hasWorkload = texts.some((text) => /^kind: *(?:Deployment|StatefulSet)\b/m.test(text));
  if (!hasWorkload || texts.some((text) => text.includes("app.kubernetes.io/instance"))) return [];
  return [
    {
      code: "rollout-unknown",
      severity: "warning",
      message: "no template sets app.kubernetes.io/instance, by which the post hook finds the rollout to wait for",
      remedy: "Set crdlift.waitFor to the operator, as [Deployment/NAME].",
    },
  ];
}
