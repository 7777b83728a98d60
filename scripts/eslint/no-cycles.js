import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import ts from "typescript";

const imports = new Map();
const fileOf = (importer, specifier) => resolve(dirname(importer), specifier.replace(/\.js$/, ".ts"));
const isOwn = (specifier) => /^\..*\.js$/.test(specifier);

function importsOf(file) {
  if (!imports.has(file)) {
    const specifiers = ts.preProcessFile(readFileSync(file, "utf8")).importedFiles.map(({ fileName }) => fileName);
    imports.set(
      file,
      specifiers.filter(isOwn).map((specifier) => fileOf(file, specifier)),
    );
  }
  return imports.get(file);
}

/** The chain of imports that leads from one file to another, if there is one. */
function chain(from, to, seen = new Set()) {
  if (from === to) return [to];
  if (seen.has(from)) return undefined;
  seen.add(from);
  for (const next of importsOf(from)) {
    const rest = chain(next, to, seen);
    if (rest) return [from, ...rest];
  }
  return undefined;
}

/** An import of types counts too: it is a reader who gets lost in a circle. */
export const noCycles = {
  create(context) {
    const check = ({ source }) => {
      const circle = source && isOwn(source.value) && chain(fileOf(context.filename, source.value), context.filename);
      if (circle)
        context.report({ node: source, message: `Import circle: ${circle.map((file) => basename(file)).join(" → ")}` });
    };
    return { ImportDeclaration: check, ExportNamedDeclaration: check, ExportAllDeclaration: check };
  },
};
