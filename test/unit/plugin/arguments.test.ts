import { expect, test } from "@jest/globals";
import { isOn, parseArguments, separate, written } from "../../../hooks/src/plugin/arguments.js";
import { targetOf } from "../../../hooks/src/plugin/target.js";
import { HELMS } from "../../support/helm.js";
import { run, toolPath } from "../../support/lab.js";

test.each(HELMS)("a command line is read as %s reads it", async (helm) => {
  const { stdout: help } = await run(await toolPath(helm), ["upgrade", "--help"]);
  const line = "--wait --version 1.2 gpu -if a.yaml --dry-run repo/chart --set a=b -ojson --atomic -n=apps --qps 5";
  const { release, chart, flags } = parseArguments(line.split(" "), help);
  expect([release, chart, written(flags).join(" ")]).toEqual([
    "gpu",
    "repo/chart",
    "--wait --version=1.2 --install --values=a.yaml --dry-run --set=a=b --output=json --atomic --namespace=apps --qps=5",
  ]);
  expect(() => parseArguments(["gpu", "--version", "chart"], help)).toThrow("give a release and a chart");
});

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
