import { isScalar, parseDocument } from "yaml";
import { MENTIONS_CRDS, UPGRADE_EVENTS } from "../helm/crd-hooks.js";
import { isRendered, templatesOf, type Draft, type Log } from "../helm/draft.js";
import { switchIn } from "../helm/hook-switch.js";
import { tokenize } from "../helm/template.js";
import { mounted } from "../load/subcharts.js";
import { splitDocuments } from "../load/text.js";
import { valueAt } from "../model/path.js";

const TURNED_OFF = "crdlift upgrades the CRDs, so this no longer depends on";

/** Each hook Job of the chart's own that seems to write or delete CRDs, under any values. */
export function turnOffOwnHooks(drafts: readonly Draft[], log: Log): void {
  for (const draft of drafts) {
    for (const [path, template] of templatesOf(draft)) {
      const job = isRendered(path) ? splitDocuments(template, path).find(({ text }) => isCrdHook(text)) : undefined;
      if (job) turnOff(drafts, draft, path, template, job.text, log);
    }
  }
}

/** By what it runs or is called, not by a comment or the name of a value. */
function isCrdHook(document: string): boolean {
  if (!document.includes("/hook") || !/^kind: *["']?(?:Job|Pod)\b/m.test(document)) return false;
  const written = tokenize(document).flatMap(({ role, text }) => (role === "text" ? text : []));
  return MENTIONS_CRDS.test(written.join("").replace(/(?:^|\s)#.*/g, ""));
}

function turnOff(drafts: readonly Draft[], draft: Draft, path: string, template: string, job: string, log: Log): void {
  const file = draft.prefix + path;
  const what = `${file} is a CRD hook of the chart's own, which would go past crdlift's checks`;
  const found = switchIn(template);
  // A switch such as rbac.create turns off much else. If such a hook is on, the render of the copy shows it.
  if (!found || !/crd/i.test(draft.prefix + found.value)) {
    if (!template.includes(TURNED_OFF))
      log.findings.push({
        code: "own-crd-hook",
        severity: "warning",
        message: what,
        remedy: "Keep it off if it writes CRDs.",
      });
    return;
  }
  const { value, action } = found;
  const settings = settingsOf(drafts, draft, value.split(".")).filter(([{ chart }, at]) => valueAt(chart.values, at));
  const givesCrds = templatesOf(draft).some(
    ([, text]) => text.includes(`.Values.${value}`) && /^kind: *CustomResourceDefinition/m.test(text),
  );
  const isOffByDefault = !givesCrds && settings.map(([owner, at]) => setFalse(owner, at)).every(Boolean);
  // The values of a release that ran the original chart may have it on, and be reused. To delete CRDs stays the user's choice.
  const isForGood = UPGRADE_EVENTS.test(/\/hook["']?:(.*)/.exec(job)?.[1] ?? "upgrade");
  if (isForGood && !/^kind: *CustomResourceDefinition/m.test(template)) {
    const never = action
      .replace(/if +.*?( *-?\}\})$/s, `if false }}{{/* ${TURNED_OFF} ${value}. */$1`)
      .replace(/\*\/ +\}\}$/, "*/}}");
    draft.files.set(path, Buffer.from(template.replaceAll(action, () => never)));
  }
  const how = isForGood ? `whatever ${value} says` : `by default, with ${value}`;
  const isOff = isForGood || isOffByDefault;
  if (isForGood || (isOff && settings.length > 0))
    log.steps.push({ action: "edit", description: `turn ${file} off, ${how}` });
  const message = `${what}; it is ${isOff ? `off, ${how}` : `on, by ${value}`}`;
  log.findings.push({ code: "own-crd-hook", severity: isOff ? "info" : "warning", message });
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

/** In place, so that the rest of the file keeps its comments and its form. */
function setFalse({ files }: Draft, path: string[]): boolean {
  const text = files.get("values.yaml")?.toString("utf8") ?? "";
  const node = parseDocument(text, { uniqueKeys: false }).getIn(path, true);
  if (!isScalar(node) || !node.range || typeof node.value !== "boolean") return false;
  files.set("values.yaml", Buffer.from(`${text.slice(0, node.range[0])}false${text.slice(node.range[1])}`));
  return true;
}
