import { InvalidArgumentError, Option, type Command } from "commander";
import { toAllowance, type Allowance } from "../model/allowance.js";
import { ALLOWABLE_CODES, ENGINE_CODES, STATUS_CODES } from "../model/codes.js";
import type { Workload } from "../model/settings.js";
import type { CommonOptions } from "./command.js";
import { parseDuration } from "./duration.js";

/** The flags of the commands that act for a release. */
export interface ReleaseOptions extends CommonOptions {
  release?: string;
  namespace?: string;
  scope?: string;
  helmStorageNamespace?: string;
  timeout: number;
  backupDir?: string;
  qps?: number;
}

export const DEFAULT_CONCURRENCY = 32;
const NAMESPACE = /^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/;

export function withReleaseFlags(command: Command, release: "required" | "optional"): Command {
  const releaseFlag = new Option("--release <name>", "the release to act for").argParser(
    named(/^[a-z\d]([-a-z\d.]{0,251}[a-z\d])?$/),
  );
  return command
    .addOption(releaseFlag.makeOptionMandatory(release === "required"))
    .option("-n, --namespace <name>", "the release's namespace (default: the context's)", named(NAMESPACE))
    .option(
      "--helm-storage-namespace <name>",
      "where Helm keeps the revisions, if elsewhere, as under Flux",
      named(NAMESPACE),
    )
    .option("--scope <path>", "for a subchart with a hook of its own: its path, such as a/b")
    .addOption(durationFlag("--timeout <duration>", "when to stop", "4m"))
    .option("--backup-dir <folder>", "keep backups in this folder, in place of Secrets")
    .option("--qps <number>", "at most this many requests a second (default: no limit)", positive);
}

/** The flags of the commands that pass over objects. */
export function withPassFlags(command: Command): Command {
  return command
    .addOption(durationFlag("--settle <duration>", "how long a write may take to land after a storage switch", "60s"))
    .option(
      "--concurrency <number>",
      `at most this many requests at once (default: ${DEFAULT_CONCURRENCY})`,
      wholeNumber,
    );
}

export function durationFlag(flags: string, description: string, fallback: string): Option {
  return new Option(flags, description).default(parseDuration(fallback), fallback).argParser((text) => {
    return parseDuration(text) ?? refuse("Give a duration such as 90s, 5m or 1h30m.");
  });
}

export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

function positive(text: string): number {
  return /^\d+(\.\d+)?$/.test(text) && Number(text) > 0 ? Number(text) : refuse("Give a number above 0.");
}

export function wholeNumber(text: string): number {
  return /^[1-9]\d{0,3}$/.test(text) ? Number(text) : refuse("Give a whole number from 1 to 9999.");
}

export function allowance(text: string): Allowance {
  const { code, crd } = toAllowance(text);
  if (ENGINE_CODES.includes(code) && crd !== "" && !crd?.includes("=")) return { code, crd };
  return refuse(`Give CODE or CODE=CRD, where CODE is one of ${ALLOWABLE_CODES.join(", ")}.`);
}

export function failOnFlag(effect: string): Option {
  const known = ["warning", ...ENGINE_CODES, ...STATUS_CODES];
  const description = `${effect} on a finding of this code, or with "warning" on any warning; can be repeated`;
  return new Option("--fail-on <code|warning>", description).argParser(
    repeated((text) => (known.includes(text) ? text : refuse('Give "warning", or a code such as field-in-use.'))),
  );
}

export function retired(text: string): string {
  const isValid = /^[a-z\d-]+(\.[a-z\d-]+)+(\/[a-z][a-z\d-]*)?$/.test(text);
  return isValid ? text : refuse("Give a CRD's name, or CRD/VERSION, such as widgets.example.com/v1beta1.");
}

export function workload(text: string): Workload {
  const [, namespace, deployment, name] =
    /^(?:([a-z\d][-a-z\d]*)\/)?(?:(deploy|deployments?)|sts|statefulsets?)(?:\.apps)?\/([a-z\d][-a-z\d.]*)$/i.exec(
      text,
    ) ?? [];
  if (name === undefined)
    return refuse("Give Deployment/NAME or StatefulSet/NAME, with NAMESPACE/ in front if it is in another.");
  return { kind: deployment ? "Deployment" : "StatefulSet", namespace, name };
}

function named(pattern: RegExp): (text: string) => string {
  return (text) =>
    pattern.test(text) ? text : refuse("Give a Kubernetes name: lower-case letters, digits and dashes.");
}

function refuse(advice: string): never {
  throw new InvalidArgumentError(advice);
}
