import { schemaOf, storageVersion, type Crd, type Schema } from "../model/crd.js";
import { digest, stringifyJson } from "../model/json.js";
import type { Migration } from "../model/migration.js";
import { formatPath, type Pattern } from "../model/path.js";
import { plain } from "../report/plain.js";
import type { CrdChange, Pair } from "../schema/compare/change.js";
import { compareCrds } from "../schema/compare/crds.js";
import { without } from "../schema/compare/pairs.js";
import { moveText, pathText } from "../schema/compare/renames.js";
import { requirementOf } from "../schema/compare/requirement.js";
import { nodeAt } from "../schema/walk.js";

/** No step has this key, so a draft doesn't load while one is left. */
export const CHOICE = "TODO";

const HEAD = `# A draft. The moves are guesses, so read them. Put a step in place of each ${CHOICE}, or delete it to leave that change open.`;
/** A field inside a renamed one shows only once that has moved. */
const MOST_ROUNDS = 5;

/** A draft of the migrations that the open changes need. */
export function scaffold(crds: Pair<Crd[]>, migrations: readonly Migration[]): string {
  const moves: { crd: string; from: Pattern; to: Pattern }[] = [];
  let open: CrdChange[] = [];
  for (let round = 0; round <= MOST_ROUNDS; round++) {
    const guessed = moves.map(({ crd, from, to }, i) => {
      return { name: `guess-${i}`, crd, steps: [{ move: { from: formatPath(from), to: formatPath(to) } }] };
    });
    open = compareCrds(crds, [...migrations, ...guessed]).filter(({ impact }) => impact === "breaking");
    const found = open.flatMap(({ crd, path: from, likelyTarget: to }) => (from && to ? [{ crd, from, to }] : []));
    const isNew = (move: (typeof moves)[number]): boolean =>
      !moves.some(({ crd, from }) => crd === move.crd && formatPath(from) === formatPath(move.from));
    if (round === MOST_ROUNDS || !found.some(isNew)) break;
    for (const move of found) if (isNew(move)) moves.push(move);
  }
  const documents = crds.after.flatMap(({ metadata: { name }, spec }) => {
    const old = crds.before.find(({ metadata }) => metadata.name === name)?.spec;
    const schemas = { before: old ? schemaOf(storageVersion(old)) : {}, after: schemaOf(storageVersion(spec)) };
    const lines = [
      ...moves.filter(({ crd }) => crd === name).map(({ from, to }) => moveText(from, to)),
      ...open.filter(({ crd, path }) => crd === name && path?.length).flatMap((change) => choice(change, schemas)),
    ];
    // A step is known by its migration's name, so each draft gets one of its own.
    const title = `to-${storageVersion(spec).name}-${digest(lines).slice(0, 4)}`;
    const top = `---\napiVersion: crdlift.dev/v1\nkind: Migration\nmetadata: {name: ${title}}\nspec:\n  crd: ${name}\n  steps:`;
    return lines.length > 0 ? [top, ...lines.map((line) => `    ${line}`)] : [];
  });
  const others = open
    .filter(({ path }) => !path?.length)
    .map(({ crd, message }) => `#   ${plain(`${crd}: ${message}`)}`);
  const notes = others.length > 0 ? ["# No step can cover these:", ...others] : [];
  return `${[documents.length > 0 ? HEAD : "# No open change needs a step.", ...notes, ...documents].join("\n")}\n`;
}

function choice(change: CrdChange, schemas: Pair<Schema>): string[] {
  const { path = [], message } = change;
  const options = optionsFor(change, schemas).map((option) => `# - ${plain(option)}`);
  return [`- ${CHOICE}: ${plain(stringifyJson(`${formatPath(path)}: ${message}`))}`, ...options];
}

/** What is in angle brackets is for the author to fill in. */
function optionsFor(change: CrdChange, { before, after }: Pair<Schema>): string[] {
  const { code, path = [], message } = change;
  const [at, was, is] = [pathText(path), nodeAt(before, path), nodeAt(after, path)];
  const advice = stringifyJson(
    `Change this first: in the new release, ${formatPath(path)} ${code === "bounds-changed" ? "is limited: " : ""}${message}.`,
  );
  const refuse = (where: string, when?: string): string =>
    when
      ? `{refuse: {path: ${where}, message: ${advice}}, when: ${stringifyJson(when)}}`
      : `refuse: {path: ${where}, message: ${advice}}`;
  const requirement = requirementOf(change, is);
  const guard = refuse(at, requirement && !requirement.includes("oldSelf") ? `!(${requirement})` : "<CEL>");
  switch (code) {
    case "field-removed":
      return [`move: {from: ${at}, to: <path>}`, refuse(at), `drop: {path: ${at}}`];
    case "field-retyped":
      return [`move: {from: ${at}, to: ${at}, value: <CEL>, back: <CEL>}`, guard];
    case "required-added": {
      const lacking = path.length > 1 ? [refuse(pathText(path.slice(0, -1)), `!has(self.${String(path.at(-1))})`)] : [];
      return [`default: {path: ${at}, value: <value>}`, `set: {path: ${at}, value: <CEL>}`, ...lacking];
    }
    case "default-changed":
      return [`default: {path: ${at}, value: ${stringifyJson(was?.default ?? "<value>")}}`];
    case "enum-changed": {
      const lost = without(was?.enum ?? ["<old>"], is?.enum).map((value) => `${stringifyJson(value)}: <new>`);
      return [`map: {path: ${at}, values: {${lost.join(", ")}}}`, guard];
    }
    default:
      return [guard, `set: {path: ${at}, value: <CEL>}`];
  }
}
