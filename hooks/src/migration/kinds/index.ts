import { digest, stringifyJson } from "../../model/json.js";
import { actionOf, pathTextsOf, type MigrationStep } from "../../model/migration.js";
import { formatPath, parsePattern } from "../../model/path.js";
import { compileExpression } from "../expression.js";
import type { Action, Step } from "../step.js";
import { fill } from "./default.js";
import { drop } from "./drop.js";
import { map } from "./map.js";
import { move } from "./move.js";
import { refuse } from "./refuse.js";
import { set } from "./set.js";

const KINDS: Record<string, (body: never) => Action> = { move, set, map, default: fill, drop, refuse };

type Migration = { name: string; steps: MigrationStep[] };

/** Every plan reads the record's migrations anew. */
const parsed = new Map<string, Step[]>();

export function stepsOf(migrations: readonly Migration[]): Step[] {
  return migrations.flatMap((migration) => {
    const text = stringifyJson([migration.name, migration.steps]);
    return parsed.get(text) ?? parsed.set(text, parse(migration)).get(text) ?? [];
  });
}

function parse({ name: migration, steps }: Migration): Step[] {
  const short = (...parts: unknown[]): string => digest([migration, ...parts]).slice(0, 10);
  const names = steps.map((step) => [actionOf(step)[0], ...pathTextsOf(step).map(parsePattern).map(formatPath)].join());
  return steps.flatMap((written, i) => {
    const [kind, body] = actionOf(written);
    const id = short(names[i], names.slice(0, i).filter((name) => name === names[i]).length);
    const when = written.when === undefined ? undefined : compileExpression(written.when);
    const action = KINDS[kind]?.(body as never);
    const isPost = written.phase === "post";
    return action ? { ...action, id, key: short(written), migration, kind, written, when, isPost } : [];
  });
}
