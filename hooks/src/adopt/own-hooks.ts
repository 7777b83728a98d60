import { isScalar, parseDocument } from "yaml";
import { isRendered, templatesOf, type Draft, type Log } from "../helm/draft.js";
import { documentsIn, prints, sourceOf, typesOf, type Definitions, type Token } from "../helm/template.js";
import { mounted } from "../load/subcharts.js";
import type { Finding } from "../model/finding.js";
import { valueAt } from "../model/path.js";

/** A hook Job of the chart's own that seems to write or delete CRDs. */
export interface OwnHook {
  draft: Draft;
  file: string;
  /** The path of the value that turns it on, in its own chart's values. */
  value?: string[];
}

export function ownHooksIn(drafts: readonly Draft[], definitions: Definitions): OwnHook[] {
  return drafts.flatMap((draft) =>
    templatesOf(draft).flatMap(([path, text]): OwnHook[] => {
      const documents = isRendered(path) && text.includes("/hook") ? documentsIn(text) : [];
      const at = documents.findIndex(
        (tokens) =>
          mentionsCrds(tokens) &&
          typesOf(tokens, definitions).some(({ kind, isHook }) => isHook && (kind === "Job" || kind === "Pod")),
      );
      return at < 0 ? [] : [{ draft, file: draft.prefix + path, value: switchOf(documents, at)?.split(".") }];
    }),
  );
}

export function turnOffOwnHooks(drafts: readonly Draft[], definitions: Definitions, log: Log): void {
  for (const hook of ownHooksIn(drafts, definitions)) {
    const { draft, file, value } = hook;
    const settings = value
      ? settingsOf(drafts, draft, value).filter(([{ chart }, path]) => valueAt(chart.values, path))
      : [];
    // A switch such as rbac.create turns off much else.
    const isItsOwn = /crd/i.test(`${draft.prefix}${value?.join()}`);
    const isOff = value !== undefined && turnOff(settings, isItsOwn);
    if (isOff && settings.length > 0) {
      log.steps.push({ action: "edit", description: `turn ${file} off: ${value.join(".")} is now false by default` });
    }
    log.findings.push(ownHookFinding(hook, isOff));
  }
}

export function ownHookFinding({ draft: { chart, prefix }, file, value }: OwnHook, isOff: boolean): Finding {
  const setting = `${value?.join(".")}=false${prefix ? ` in the values of the subchart ${chart.name}` : ""}`;
  const state = value === undefined ? "" : `; it is ${isOff ? "off" : "on"}`;
  return {
    code: "own-crd-hook",
    severity: isOff ? "info" : "warning",
    message: `${file} is a CRD hook of the chart's own, which would go past crdlift's checks${state}`,
    remedy: value === undefined ? "Turn it off if it writes or deletes CRDs." : `${isOff ? "Keep" : "Set"} ${setting}.`,
  };
}

/** Where a value can be set: in its chart, and in each above it. */
function settingsOf(drafts: readonly Draft[], draft: Draft, path: string[]): [Draft, string[]][] {
  const above = drafts.flatMap((parent) =>
    mounted(parent.chart)
      .filter(({ chart }) => chart === draft.chart)
      .flatMap(({ key }) => settingsOf(drafts, parent, [key, ...path])),
  );
  return [[draft, path], ...above];
}

/** Whether the value is now off everywhere. `settings` are the places where it is on. */
function turnOff(settings: [Draft, string[]][], mayEdit: boolean): boolean {
  if (!mayEdit) return settings.length === 0;
  for (const [owner, path] of settings) if (!setFalse(owner, path)) return false;
  return true;
}

/** In place, so that the rest of the file keeps its comments and its form. */
function setFalse({ files }: Draft, path: string[]): boolean {
  const text = files.get("values.yaml")?.toString("utf8") ?? "";
  const node = parseDocument(text, { uniqueKeys: false }).getIn(path, true);
  if (!isScalar(node) || !node.range || typeof node.value !== "boolean") return false;
  files.set("values.yaml", Buffer.from(`${text.slice(0, node.range[0])}false${text.slice(node.range[1])}`));
  return true;
}

/** In what it runs or is called, not in a comment or the name of a value. */
function mentionsCrds(document: readonly Token[]): boolean {
  const text = sourceOf(document.filter(({ role }) => role === "text")).replace(/(?:^|\s)#.*/g, "");
  return /(?<![a-z])crds?(?![a-z])|customresourcedefinition/i.test(text);
}

/** The value that the innermost plain `if` around a document depends on. */
function switchOf(documents: readonly Token[][], at: number): string | undefined {
  const own = documents[at] ?? [];
  const firstPrinting = own.findIndex((token) => prints([token]));
  const head = own.slice(0, Math.max(0, firstPrinting));
  const open: (string | undefined)[] = [];
  for (const { text } of [...documents.slice(0, at).flat(), ...head].filter(({ role }) => role === "control")) {
    if (/^\{\{-?\s*(?:end|else)\b/.test(text)) open.pop();
    if (/^\{\{-?\s*(?:if|else|range|with|block)\b/.test(text)) {
      open.push(/^\{\{-?\s*if +(?:and +)?(?:\$?\.Values\.[\w.]+ +)*\$?\.Values\.([\w.]+)/.exec(text)?.[1]);
    }
  }
  return open.findLast(Boolean);
}
