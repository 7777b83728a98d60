// Helm links to this folder. Node follows the link, and so finds the program of the same package beside it.
import process from "node:process";
import { fileURLToPath, URL } from "node:url";

const program = new URL("../dist/crdlift.js", import.meta.url);
process.argv.splice(1, 1, fileURLToPath(program), "helm");
await import(program);
