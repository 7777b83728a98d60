import { runInContext } from "node:vm";
import { TestEnvironment } from "jest-environment-node";

const BUILT_INS =
  "Array, BigInt, Boolean, Error, JSON, Map, Math, Number, Object, Promise, Reflect, RegExp, Set, String, Symbol, WeakMap, WeakSet";

/** Node's environment, in which pure code runs about as fast as it does outside Jest. */
export default class extends TestEnvironment {
  constructor(...args) {
    super(...args);
    // In a vm context, each read of a global is a call into C++. A constant of the same name is found first.
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.context);
  }
}
