import { expect, test } from "@jest/globals";
import { admissionFor, unlistedAdmission } from "../../../hooks/src/model/admission.js";

test("from Kubernetes 1.37, any write may meet a mutator that no API lists", () => {
  const mutators = (minor?: number) => admissionFor(unlistedAdmission(minor), "example.com", "widgets").mutating.length;
  expect([36, 37, undefined].map(mutators)).toEqual([0, 1, 1]);
});
