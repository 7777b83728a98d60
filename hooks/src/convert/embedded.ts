import { LAST_APPLIED } from "../model/deployer.js";
import { hasError, type Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { childrenIn, equal, isObject, type Json } from "../model/json.js";
import { formatPath, type Path } from "../model/path.js";
import { isOutdatedPatch } from "./kustomize/outdated.js";
import { textAt } from "./kustomize/selector.js";
import type { Converter } from "./object.js";

export const EMBEDDED = "resource-embedded";
const REMEDY =
  "Only whatever reads it knows what it makes of it, so edit it by hand. To see the result, pipe it into `crdlift convert -`.";

type Parse = (text: string) => Json[];

/** Names the resources and patches that need converting inside another object, such as a HelmRelease's values or a ConfigMap. */
export function embeddedIn(holder: Json, converter: Converter, parse: Parse): Finding[] {
  const parsed = (text: string): Json[] | undefined => {
    try {
      return parse(text);
    } catch (error) {
      if (error instanceof InputError) return undefined;
      throw error;
    }
  };
  const inText = (text: string): string[] => {
    if (!text.includes("apiVersion") || !converter.types.some(({ group }) => text.includes(`${group}/`))) return [];
    const values = parsed(text)?.filter((value) => typeof value === "object");
    if (values?.length) return values.flatMap((value) => within(value, []).map(({ what }) => what));
    // A template can't be parsed, but still says what it is.
    const says = (field: string, value: string): boolean => new RegExp(`${field}"?:\\s*["']?${value}\\b`).test(text);
    return converter.types.flatMap(({ group, kind }) =>
      says("apiVersion", group) && says("kind", kind) ? `a template of a ${kind}` : [],
    );
  };
  const within = (value: Json | undefined, path: Path): { path: Path; what: string }[] => {
    if (typeof value === "string")
      return path.at(-1) === LAST_APPLIED ? [] : inText(value).map((what) => ({ path, what }));
    if (isObject(value) && value.target !== undefined && value.patch !== undefined) {
      const bodies = typeof value.patch === "string" ? (parsed(value.patch) ?? []) : [value.patch];
      if (bodies.some((body) => isOutdatedPatch(body, value.target, converter))) return [{ path, what: "a patch" }];
      if (isObject(value.target)) return [];
    }
    // A reference has a type and a name too, but no content.
    const isResource = isObject(value) && (value.spec ?? value.metadata) !== undefined;
    const converted = isResource ? converter.convert(value, "part") : undefined;
    if (converted === undefined) return childrenIn(value).flatMap(([key, child]) => within(child, [...path, key]));
    const what = `the ${textAt(value, "kind")} ${textAt(value, "metadata", "name")}`.trim();
    return hasError(converted.findings) || !equal(converted.after, value) ? [{ path, what }] : [];
  };
  return within(holder, []).map(({ path, what }) => {
    const message = `holds ${what}, which needs converting, and is left as it is`;
    return { code: EMBEDDED, severity: "warning", path: formatPath(path) || undefined, message, remedy: REMEDY };
  });
}
