import { InputError } from "../model/input-error.js";

export interface Flag {
  /** The long name, with its dashes. */
  name: string;
  value?: string;
}

/** A `helm upgrade` command line. */
export interface HelmArguments {
  release: string;
  chart: string;
  flags: Flag[];
}

const OWN_PREFIX = "--crdlift-";
const OWN_SWITCHES = ["rollback", "verbose", "prune-only-retired", "show-values", "show-all", "read-only"];

/** `--crdlift-allow X` is crdlift's `--allow=X`. Everything else is Helm's. */
export function separate(args: readonly string[]): { own: string[]; helm: string[] } {
  const result = { own: [] as string[], helm: [] as string[] };
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (!arg.startsWith(OWN_PREFIX)) result.helm.push(arg);
    else {
      const value =
        arg.includes("=") || OWN_SWITCHES.includes(arg.slice(OWN_PREFIX.length)) ? "" : `=${rest.shift() ?? ""}`;
      result.own.push(`--${arg.slice(OWN_PREFIX.length)}${value}`);
    }
  }
  return result;
}

export function parseArguments(args: readonly string[], help: string): HelmArguments {
  const { operands, flags } = parseFlags(args, help);
  const [release, chart, extra] = operands;
  if (release === undefined || chart === undefined || extra !== undefined) {
    throw new InputError("give a release and a chart: helm crdlift upgrade RELEASE CHART [flags]");
  }
  return { release, chart, flags };
}

/** Which flags take a value is read from the command's `--help`, so it is right for whichever Helm this is. */
export function parseFlags(args: readonly string[], help: string): { operands: string[]; flags: Flag[] } {
  const known = [...help.matchAll(/^ +(?:(-\w), )?(--[\w-]+)( \w+(?= {2}))?/gm)];
  const lookUp = (written: string): { name: string; takesValue: boolean } => {
    const [, , name = written, type] = known.find(([, short, long]) => written === short || written === long) ?? [];
    return { name, takesValue: type !== undefined };
  };
  const operands: string[] = [];
  const flags: Flag[] = [];
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, written, attached = ""] = /^(--[^=]+|-[^-])(.*)$/s.exec(arg) ?? [];
    if (arg === "--") operands.push(...rest.splice(0));
    else if (written === undefined) operands.push(arg);
    else {
      const { name, takesValue } = lookUp(written);
      const isCluster = attached !== "" && !attached.startsWith("=") && !takesValue;
      if (isCluster) rest.unshift(`-${attached}`);
      const given = attached === "" || isCluster ? undefined : attached.replace(/^=/, "");
      flags.push({ name, value: given ?? (takesValue ? rest.shift() : undefined) });
    }
  }
  return { operands, flags };
}

export function without(flags: readonly Flag[], names: readonly string[]): Flag[] {
  return flags.filter(({ name }) => !names.includes(name));
}

export function only(flags: readonly Flag[], names: readonly string[]): Flag[] {
  return flags.filter(({ name }) => names.includes(name));
}

export function valueOf(flags: readonly Flag[], name: string): string | undefined {
  return only(flags, [name]).at(-1)?.value;
}

/** Present, and not turned off as `--flag=false` or `--dry-run=none`. */
export function isOn(flags: readonly Flag[], name: string): boolean {
  const flag = only(flags, [name]).at(-1);
  return flag !== undefined && !/^(?:f|false|0|none)$/i.test(flag.value ?? "");
}

export function written(flags: readonly Flag[]): string[] {
  return flags.map(({ name, value }) => (value === undefined ? name : `${name}=${value}`));
}
