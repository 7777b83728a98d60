import { posix } from "node:path";
import type { NodeFiles } from "./files.js";

export interface Word {
  text: string;
  /** The file that it was written in. */
  file: string;
}

const UNIT_FOLDERS = ["/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"].map((top) => `${top}/systemd/system`);

/** How systemd starts a daemon: its unit, drop-ins and environment files. */
export class Service {
  /** Whether the node has a unit, a drop-in or an environment file for it. */
  readonly isPresent: boolean;
  /** Whether `flag` knows the real command line, and not only the variables that usually make it up. */
  readonly hasCommand: boolean;
  readonly environment = new Map<string, Word>();
  private readonly words: Word[];

  /** `usualFiles` stand in for the unit's EnvironmentFile lines where the unit itself is not there to read. */
  constructor(files: NodeFiles, name: string, usualFiles: string[]) {
    const unit = UNIT_FOLDERS.map((folder) => `${folder}/${name}.service`).find((path) => files.exists(path));
    const units = [...(unit ? [unit] : []), ...dropIns(files, name)];
    const directives = units.flatMap((file) => directivesIn(files.text(file) ?? "", file));
    const listed = (key: string): Word[] => {
      const all = directives.filter((directive) => directive.key === key);
      return all.slice(all.findLastIndex(({ text }) => text === "") + 1);
    };
    for (const { text, file } of listed("Environment")) for (const word of split(text)) this.assign(word, file);
    const named = listed("EnvironmentFile").flatMap(({ text }) => files.glob(text.replace(/^-/, "")));
    for (const file of [...(unit ? [] : usualFiles), ...named]) this.readEnvironment(files.text(file) ?? "", file);

    const command = listed("ExecStart").at(-1);
    const words = command ? this.expand(command) : [];
    this.hasCommand = unit !== undefined && words.length > 1;
    this.words = words.length > 1 ? words : [...this.environment.values()].flatMap(wordsOf);
    this.isPresent = units.length > 0 || usualFiles.some((file) => files.exists(file));
  }

  /** Where an administrator has put flags already, as against the package's own unit. */
  get flagsFile(): string | undefined {
    return this.words.findLast(({ text, file }) => text.startsWith("-") && file.startsWith("/etc/"))?.file;
  }

  /** Each value of a flag, in order. */
  flag(...names: string[]): Word[] {
    return this.words.flatMap(({ text, file }, i) => {
      const [name = "", ...value] = text.split("=");
      if (!names.includes(name)) return [];
      return { text: value.length > 0 ? value.join("=") : (this.words[i + 1]?.text ?? ""), file };
    });
  }

  private assign(assignment: string, file: string): void {
    const [, name, text] = /^(\w+)=(.*)$/s.exec(assignment) ?? [];
    if (name !== undefined && text !== undefined) this.environment.set(name, { text, file });
  }

  private readEnvironment(text: string, file: string): void {
    const assignments = /^[ \t]*(?:export +)?(\w+)=(?:"((?:[^"\\]|\\[^])*)"|'([^']*)'|((?:.*\\\n)*.*))/gm;
    for (const [, name, ...values] of text.matchAll(assignments)) {
      this.assign(`${name}=${values.join("").replace(/\\\n/g, " ").replace(/\\"/g, '"')}`, file);
    }
  }

  /** A command inside `sh -c '…'` is split too. */
  private expand(command: Word): Word[] {
    return wordsOf(command)
      .flatMap((word) => (/\s-/.test(word.text) ? wordsOf(word) : word))
      .flatMap(({ text, file }) => {
        const [, name] = /^\$+\{?(\w+)\}?$/.exec(text) ?? [];
        const value = (variable: string): Word => this.environment.get(variable) ?? { text: "", file };
        if (name !== undefined) return wordsOf(value(name));
        return { text: text.replace(/\$+\{?(\w+)\}?/g, (_, variable: string) => value(variable).text), file };
      });
  }
}

/** In order of file name. Of two with one name, that of the folder listed first counts. */
function dropIns(files: NodeFiles, name: string): string[] {
  const paths = UNIT_FOLDERS.toReversed().flatMap((folder) => files.glob(`${folder}/${name}.service.d/*.conf`));
  const byName = new Map(paths.map((path) => [posix.basename(path), path]));
  return [...byName].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, path]) => path);
}

function directivesIn(text: string, file: string): (Word & { key: string })[] {
  const lines = text.replace(/^[ \t]*[#;].*\n?/gm, "").replace(/\\[ \t]*\n/g, " ");
  return [...lines.matchAll(/^[ \t]*(\w+)[ \t]*=(.*)$/gm)].map(([, key = "", value = ""]) => ({
    key,
    text: value.trim(),
    file,
  }));
}

function wordsOf({ text, file }: Word): Word[] {
  return split(text).map((word) => ({ text: word, file }));
}

function split(text: string): string[] {
  const words = text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
