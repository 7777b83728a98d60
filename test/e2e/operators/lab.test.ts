import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "@jest/globals";
import { readState } from "../../../scripts/src/lab/state.js";
import { WITH_SBIN } from "../../../scripts/src/lab/process.js";
import { HelmRelease } from "../../support/helm.js";
import { run, useLab, waitFor } from "../../support/lab.js";
import { describeWithPods } from "../../support/pod-network.js";
import { Gadgets, NEW, OLD } from "./gadgets.js";

describeWithPods("a lab with a pod network", [], () => {
  const image = mkdtempSync(join(tmpdir(), "crdlift-image-"));
  const lab = useLab({ podNetwork: true, images: { "shell:1": image } });
  afterAll(() => rmSync(image, { recursive: true }));

  test.concurrent("an image's program has the image as its root, and sees its Secret change", async () => {
    const programs = ["/bin/sh", "/bin/sleep"];
    const libraries = (await run("ldd", programs)).stdout.match(/\/\S+(?= \()/g) ?? [];
    for (const file of [...programs, ...libraries]) cpSync(file, join(image, file), { dereference: true });
    const setWord = (word: string) =>
      lab.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "word" }, stringData: { word: `${word}\n` } });
    const script = "while read word </etc/secret/word; do echo $word /etc/*; sleep 0.2; done";
    const volumeMounts = [{ name: "word", mountPath: "/etc/secret" }];
    const containers = [{ name: "main", image: "shell:1", command: ["sh", "-c", script], volumeMounts }];
    const volumes = [{ name: "word", secret: { secretName: "word" } }];
    await lab.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "shell" }, spec: { containers, volumes } });

    const lastLine = async () => (await lab.kubectl(["logs", "shell", "--tail=1"], { allowFailure: true })).stdout;
    for (const word of ["first", "second"]) {
      await setWord(word);
      await waitFor(word, async () => (await lastLine()) === `${word} /etc/secret\n`, { timeoutMs: 60_000 });
    }
  });

  test.concurrent("no route leads out of it", async () => {
    const enter = [`--target=${(await readState(lab.dir))!.pid}`, "--net"];
    const user = process.getuid?.() === 0 ? [] : ["--user", "--preserve-credentials"];
    const { stdout } = await run("nsenter", [...enter, ...user, "ip", "-json", "route"], { env: WITH_SBIN });
    expect(JSON.parse(stdout)).toMatchObject([{ dst: "10.244.0.0/16", dev: "pods" }]);
  });

  test.concurrent("plain Helm upgrades our operator, whose webhook then converts behind its Service", async () => {
    const gadgets = new Gadgets(lab, "plain", "the plugin", "helm3");
    await gadgets.install(OLD);
    await new HelmRelease(lab, "helm3", "plain").upgrade(gadgets.charts.write(NEW), "--wait");
    const answers = () => gadgets.list("v2").catch(() => undefined);
    await waitFor("the old pod to end", async () => (await gadgets.images()).length === 1 && answers());
    await gadgets.expectWorking(NEW);
    expect(await gadgets.served()).toEqual(["v1", "v2"]);
  });
});
