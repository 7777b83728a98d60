import { lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { parse as parseToml, TomlError } from "smol-toml";
import { unreadable } from "../../load/files.js";
import { LIMITS } from "../../load/limits.js";
import { parseSettings } from "../../load/manifest.js";
import { InputError } from "../../model/input-error.js";
import { isObject, type JsonObject } from "../../model/json.js";

const MOST_LINKS = 40;

/** A node's files, under a folder. Paths, and links on the way, are followed as the node would follow them. */
export class NodeFiles {
  constructor(private readonly root: string) {}

  exists(path: string): boolean {
    return this.locate(path) !== undefined;
  }

  text(path: string): string | undefined {
    return this.bytes(path)
      ?.toString("utf8")
      .replace(/^\uFEFF/, "")
      .replace(/\r\n/g, "\n");
  }

  /** YAML or JSON. */
  settings(path: string): JsonObject | undefined {
    const bytes = this.bytes(path);
    const value = bytes && parseSettings(bytes, join(this.root, path)).value;
    return isObject(value) ? value : undefined;
  }

  toml(path: string): JsonObject | undefined {
    const text = this.text(path);
    try {
      return text === undefined ? undefined : (parseToml(text, { integersAsBigInt: "asNeeded" }) as JsonObject);
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      throw new InputError(error.message.split("\n", 1).join(""), { file: join(this.root, path), line: error.line });
    }
  }

  /** The paths that match, sorted. Only `*` is special. */
  glob(pattern: string): string[] {
    let paths = ["/"];
    for (const part of posix.resolve("/", pattern).split("/")) {
      paths = paths.flatMap((folder) => {
        const names = part.includes("*") ? this.names(folder).filter((name) => matches(part, name)) : [part];
        return names.map((name) => posix.join(folder, name));
      });
    }
    return paths.filter((path) => this.exists(path));
  }

  /** Major and minor, by dpkg's records. RPM's are a database that this can't read. */
  packageVersion(...names: string[]): [number, number] | undefined {
    for (const record of (this.text("/var/lib/dpkg/status") ?? "").split("\n\n")) {
      if (!names.includes(/^Package: (.*)/m.exec(record)?.[1] ?? "") || !/^Status: .* installed$/m.test(record))
        continue;
      const [, major, minor] = /^Version: (?:\d+:)?v?(\d+)\.(\d+)/m.exec(record) ?? [];
      if (major) return [Number(major), Number(minor)];
    }
    return undefined;
  }

  private names(folder: string): string[] {
    const real = this.locate(folder);
    return real && statSync(real).isDirectory() ? attempt(real, () => readdirSync(real)).sort() : [];
  }

  private bytes(path: string): Buffer | undefined {
    const real = this.locate(path);
    const stats = real === undefined ? undefined : statSync(real);
    if (real === undefined || !stats?.isFile() || stats.size > LIMITS.fileBytes) return undefined;
    return attempt(real, () => readFileSync(real));
  }

  private locate(path: string): string | undefined {
    const ahead = path.split("/");
    let here = "/";
    for (let links = 0, part = ahead.shift(); part !== undefined; part = ahead.shift()) {
      const next = posix.join(here, part);
      const real = join(this.root, next);
      if (!attempt(real, () => statSync(join(this.root, here))).isDirectory()) return undefined;
      const stats = attempt(real, () => lstatSync(real, { throwIfNoEntry: false }));
      if (!stats || links > MOST_LINKS) return undefined;
      if (next === "/" || !stats.isSymbolicLink()) here = next;
      else {
        const target = readlinkSync(real);
        if (target.startsWith("/")) here = "/";
        ahead.unshift(...target.split("/"));
        links++;
      }
    }
    return join(this.root, here);
  }
}

function attempt<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw unreadable(error, file);
  }
}

function matches(pattern: string, name: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop() ?? "";
  let at = first.length;
  for (const piece of rest) {
    const found = name.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return name.startsWith(first) && name.endsWith(last) && at <= name.length - last.length;
}
