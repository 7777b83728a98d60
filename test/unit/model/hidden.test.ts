import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { hideIn, masked, showValues } from "../../../hooks/src/model/hidden.js";

showValues(false);

test("no string of an object survives in a text that quotes it, whole, escaped or cut short", () => {
  const secrets = fc.array(fc.stringMatching(/^[A-Z]{8,30}$/), { minLength: 1, maxLength: 4 });
  const separators = fc.constantFrom('"', "\n", "\\", " ", "<");
  const property = fc.property(secrets, separators, (words, separator) => {
    const secret = words.join(separator);
    const object = { metadata: { name: "tenant" }, spec: { list: [{ secret }], size: 5 } };
    for (const quoted of [secret, JSON.stringify(secret), secret.slice(0, 20)]) {
      const text = hideIn(`tenant has ${quoted} here`, object);
      expect(text).toMatch(/^tenant has .*\(hidden\).*here$/s);
      expect(text).not.toMatch(/[A-Z]/);
    }
    expect(masked(object.spec)).toEqual({ list: [{ secret: "(hidden)" }], size: 5 });
  });
  fc.assert(property, { seed: 1 });
});

test("a short string is hidden only where it stands for itself", () => {
  const spec = { pin: "42a", user: "name" };
  expect(hideIn('spec.name of name: "42a" is not 42a1', spec)).toBe('spec.name of (hidden): "(hidden)" is not 42a1');
});
