import { differences } from "../../authoring/differences.js";
import { canPut, put } from "../../migration/edit.js";
import { destination } from "../../migration/step.js";
import { hasError } from "../../model/finding.js";
import { clone, equal, isObject, own, type Json, type JsonObject } from "../../model/json.js";
import { pointerTo } from "../../model/patch.js";
import { startsWith, valueAt, type Path } from "../../model/path.js";
import type { Edit } from "../edit.js";
import type { Converter } from "../object.js";
import type { Edited } from "../text.js";
import { DIRECTIVE, merged, operated, pathIn, withoutNulls } from "./apply.js";
import { textAt } from "./selector.js";

// A patch is right if it does to each converted object what converting the patched object would. Every candidate is held to that.

type Moves = Edit["moves"];

/** One object before and after a patch, as it is and converted. */
interface Use {
  old: { before: JsonObject; after: JsonObject };
  before: JsonObject;
  after: JsonObject;
  moves: Moves;
}

/** Undefined if no one patch serves all these objects. */
export function translate(body: Json[] | JsonObject, objects: JsonObject[], converter: Converter): Edited | undefined {
  if (Array.isArray(body)) {
    const operations = byOperation(body, objects, converter) ?? asWhole(body, objects, converter);
    // Kustomize takes no empty patch.
    const nothing = [{ op: "test", path: "/kind", value: converter.retyped(objects[0] ?? {})?.kind }];
    return operations && { body: operations.length > 0 ? operations : nothing, moves: [] };
  }
  const retyped = { ...body, ...converter.retyped(body) };
  if (body[DIRECTIVE] === "delete") return { body: retyped, moves: [] };
  const uses = usesOf(objects, (object) => merged(object, body), converter);
  return uses && translateMerge(retyped, uses, converter);
}

function usesOf(
  objects: JsonObject[],
  patch: (object: JsonObject) => JsonObject | undefined,
  converter: Converter,
): Use[] | undefined {
  const uses = objects.flatMap((object) => {
    const patched = patch(object);
    const [before, after] = [object, patched ?? null].map((one) => converter.convert(one, "part"));
    if (!patched || !before || !after || hasError([...before.findings, ...after.findings])) return [];
    // What a patch takes away has moved only in the object before it.
    const moves = after.moves.length > 0 ? after.moves : before.moves;
    return [{ old: { before: object, after: patched }, before: before.after, after: after.after, moves }];
  });
  return uses.length === objects.length ? uses : undefined;
}

function isSame(a: Json | undefined, b: Json): boolean {
  return equal(withoutNulls(a), withoutNulls(b));
}

/** Where the steps take a path of one object. Undefined if they drop it. */
function homeOf(path: Path, { old }: Use, converter: Converter): Path | undefined {
  const home = destination(
    path,
    converter.stepsFor(old.after).filter(({ when }) => !when),
  );
  const indexes = path.filter((key) => typeof key === "number");
  return home?.map((key) => (typeof key === "symbol" ? (indexes.shift() ?? 0) : key));
}

/** The places where a path's value may be found after the conversion, the likeliest first. */
function homesOf(path: Path, use: Use, converter: Converter): Path[] {
  const moved = use.moves.reduce(
    (at, { from, to }) => (startsWith(at, from) ? [...to, ...at.slice(from.length)] : at),
    path,
  );
  const parts = use.moves.filter(({ from }) => startsWith(from, path)).map(({ to }) => to);
  const home = homeOf(path, use, converter);
  return [moved, ...(home ? [home] : []), ...parts];
}

function translateMerge(patch: JsonObject, uses: Use[], converter: Converter): Edited | undefined {
  const misses = (body: JsonObject): number =>
    uses.filter(({ before, after }) => !isSame(merged(before, body), after)).length;
  const { apiVersion, kind, metadata } = patch;
  const { labels, annotations, ...identity } = isObject(metadata) ? metadata : {};
  let body: JsonObject = clone({ apiVersion, kind, metadata: metadata && identity, [DIRECTIVE]: patch[DIRECTIVE] });
  const offer = (path: Path, value: Json): void => {
    const candidate = clone(body);
    if (path.length === 0 || !canPut(candidate, path)) return;
    put(candidate, path, clone(value));
    if (misses(candidate) <= misses(body)) body = candidate;
  };
  const wholeList = (path: Path): Path =>
    path.slice(
      0,
      [...path, 0].findIndex((key) => typeof key === "number"),
    );
  for (const { before, after } of uses)
    for (const path of differences(withoutNulls(before), withoutNulls(after)).map(wholeList))
      if (canPut(body, path)) put(body, path, clone(valueAt(after, path)) ?? null);
  // A patch also says what must hold if its base changes, so what it sets to the base's own value stays in it.
  for (const { path, directive } of settingsIn({
    ...patch,
    apiVersion: undefined,
    kind: undefined,
    metadata: { labels, annotations },
  })) {
    for (const use of uses) {
      const isDeletion = valueAt(use.old.after, path) === undefined;
      for (const home of homesOf(path, use, converter).map(wholeList)) {
        const value = valueAt(use.after, home);
        const hasPlace = isDeletion && converter.hasPlace(use.after, home) && valueAt(body, home.slice(0, -1)) !== null;
        if (isObject(value) && directive === "replace") offer(home, { [DIRECTIVE]: directive, ...value });
        else if (value !== undefined && !isDeletion) offer(home, value);
        else if (value === undefined && hasPlace)
          offer(home, directive === "delete" ? { [DIRECTIVE]: directive } : null);
      }
    }
  }
  const isUntouched =
    misses(patch) === 0 && !uses.some(({ old }) => converter.isOutdated({ ...patch, ...converter.retyped(old.after) }));
  if (isUntouched) return { body: patch, moves: [] };
  return misses(body) === 0 ? { body, moves: uses.flatMap(({ moves }) => moves) } : undefined;
}

/** The paths at which a merge patch sets or deletes a whole value. */
function settingsIn(value: Json | undefined, path: Path = []): { path: Path; directive?: Json }[] {
  if (value === undefined) return [];
  const directive = isObject(value) && path.length > 0 ? own(value, DIRECTIVE) : undefined;
  if (!isObject(value) || directive !== undefined || Object.keys(value).length === 0) return [{ path, directive }];
  return Object.entries(value).flatMap(([key, member]) => settingsIn(member, [...path, key]));
}

/** Each operation becomes one like it where that serves, so that the patch stays the author's own. */
function byOperation(operations: Json[], objects: JsonObject[], converter: Converter): Json[] | undefined {
  const result: Json[] = [];
  let current = objects;
  for (const operation of operations) {
    const uses = usesOf(current, (object) => operated(object, [operation]), converter);
    const candidates = (uses ?? []).flatMap((use) => [
      ...likeOf(operation, use, converter).map((one) => [one]),
      changesIn(use),
    ]);
    const found = candidates.find((candidate) => uses?.every((use) => serves(candidate, use)));
    if (!uses || !found) return undefined;
    result.push(...found);
    current = uses.map(({ old }) => old.after);
  }
  return result;
}

/** For a patch that passes through a state which can't be converted. */
function asWhole(operations: Json[], objects: JsonObject[], converter: Converter): Json[] | undefined {
  const uses = usesOf(objects, (object) => operated(object, operations), converter);
  return uses?.map(changesIn).find((candidate) => uses.every((use) => serves(candidate, use)));
}

function serves(operations: Json[], { before, after }: Use): boolean {
  return isSame(operated(before, operations), after);
}

function likeOf(operation: Json, use: Use, converter: Converter): Json[] {
  if (!isObject(operation)) return [];
  const [op, pointer] = [textAt(operation, "op"), textAt(operation, "path")];
  const homes = (field: string): Path[] => homesOf(pathIn(use.old.before, textAt(operation, field)), use, converter);
  // The new place may lack its parents, which then come with the value.
  const places = homes("path").flatMap((home) =>
    home
      .map((_, cut) => home.slice(0, home.length - cut))
      .filter((path) => path.length > 1 || path.length === home.length),
  );
  return places.flatMap((place): Json[] => {
    const isAppended = pointer.endsWith("/-") && typeof place.at(-1) === "number";
    const path = pointerTo(isAppended ? [...place.slice(0, -1), "-"] : place);
    const [present, value] = [valueAt(use.before, place), valueAt(use.after, place)];
    if (op === "remove") return [{ ...operation, path }];
    if (op === "move" || op === "copy")
      return homes("from").map((from) => ({ ...operation, from: pointerTo(from), path }));
    // Writing out a parent that is there already would copy the base into the patch.
    const isExact = homes("path").some((home) => equal(home, place));
    if (value === undefined || (!isExact && present !== undefined && typeof place.at(-1) !== "number")) return [];
    return [
      { ...operation, op: op === "replace" && present === undefined && path !== pointer ? "add" : op, path, value },
    ];
  });
}

function changesIn({ before, after }: Use): Json[] {
  return differences(before, after).map((at) => {
    const [path, value] = [pointerTo(at), valueAt(after, at)];
    if (value === undefined) return { op: "remove", path };
    return { op: valueAt(before, at) === undefined ? "add" : "replace", path, value };
  });
}
