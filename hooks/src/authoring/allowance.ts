import { InputError, type Location } from "../model/input-error.js";
import { parsePattern, startsWith, type Pattern } from "../model/path.js";

/** Each part that is given must match. A path stands for all that is under it, unless it is exact. */
export interface Allowance {
  code?: string;
  crd?: string;
  path?: Pattern;
  isExact?: boolean;
}

/** `CODE`, `CODE=CRD`, `CODE=CRD:PATH`, `CODE=PATH`, `CODE:PATH`, `CRD:PATH` or `PATH`. */
export function parseAllowance(text: string, source = "--allow", location?: Location): Allowance {
  const [, code, rest = ""] = /^(?:(?!(?:spec|status)$)([a-z-]+)(?:[=:]|$))?([^]*)$/.exec(text) ?? [];
  const [, crd, path = ""] = /^(?:(?!(?:spec|status)\b(?!-))([a-z\d.-]+)(?:[=:]|$))?([^]*)$/.exec(rest) ?? [];
  try {
    return { code, crd, path: path === "" && (code ?? crd) ? undefined : parsePattern(path) };
  } catch (error) {
    const reason = `the path is not like spec.rules[*].host: ${(error as Error).message}`;
    throw new InputError(`${source} ${text}: ${reason}`, location);
  }
}

export function allows(allowances: readonly Allowance[], code: string, crd: string, path: Pattern = []): boolean {
  return allowances.some(
    (given) =>
      (given.code ?? code) === code &&
      (given.crd ?? crd) === crd &&
      startsWith(path, given.path ?? []) &&
      (!given.isExact || (given.path ?? path).length === path.length),
  );
}
