import { expect, test } from "@jest/globals";
import { isOn, separate } from "../../../hooks/src/plugin/arguments.js";
import { targetOf } from "../../../hooks/src/plugin/target.js";

test("--dry-run is off only when it says so", () => {
  const values = [undefined, "", "client", "server", "true", "none", "false"];
  expect(values.filter((value) => !isOn([{ name: "--dry-run", value }], "--dry-run"))).toEqual(["none", "false"]);
});

test("crdlift's own flags are taken out", () => {
  expect(separate(["a", "--crdlift-allow", "x", "--crdlift-rollback", "b", "--crdlift-settle=1s"])).toEqual({
    own: ["--allow=x", "--rollback", "--settle=1s"],
    helm: ["a", "b"],
  });
});

test("an override of the connection that crdlift would not follow is refused", () => {
  const env = { HELM_NAMESPACE: "apps", HELM_KUBECONTEXT: "east", HELM_KUBEINSECURE_SKIP_TLS_VERIFY: "false" };
  expect(targetOf([], env)).toMatchObject({ namespace: "apps", context: "east" });
  expect(() => targetOf([], { ...env, HELM_KUBEASUSER: "viewer" })).toThrow("--kube-as-user");
});
