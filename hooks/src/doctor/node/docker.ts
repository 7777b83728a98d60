import type { NodeFiles } from "./files.js";
import { Service, type Word } from "./service.js";
import { asDriver, type Runtime, type Setting } from "./setting.js";

const OPTION = "native.cgroupdriver";
const CONFIG = "/etc/docker/daemon.json";

function serviceOf(files: NodeFiles): Service {
  return new Service(files, "docker", ["/etc/sysconfig/docker", "/etc/default/docker"]);
}

export function hasDocker(files: NodeFiles): boolean {
  return serviceOf(files).isPresent || files.exists(CONFIG);
}

export function readDocker(files: NodeFiles): Runtime {
  const service = serviceOf(files);
  const file = service.flag("--config-file").at(-1)?.text ?? CONFIG;
  const listed = files.settings(file)?.["exec-opts"];
  const inFile = (Array.isArray(listed) ? listed : []).flatMap((text): Word[] =>
    typeof text === "string" ? [{ text, file }] : [],
  );
  const inFlags = service.flag("--exec-opt");
  const set = [...inFile, ...inFlags].findLast(({ text }) => text.split("=")[0]?.trim().toLowerCase() === OPTION);
  const driver = asDriver(set?.text.split("=")[1]);
  // dockerd refuses to start with exec-opts in both places, so the advice follows what the node has.
  const flagsFile = inFlags.at(-1)?.file ?? (files.exists(file) ? undefined : service.flagsFile);
  const toSystemd = flagsFile
    ? `Put --exec-opt ${OPTION}=systemd among dockerd's flags in ${flagsFile}`
    : `Set "exec-opts": ["${OPTION}=systemd"] in ${file}`;
  const setting = set && driver ? { driver, source: set.file } : defaultOf(files);
  return { handlers: [{ name: "Docker", ...setting, toSystemd }], tellsKubelet: false };
}

function defaultOf(files: NodeFiles): Setting {
  if (files.exists("/sys/fs/cgroup/cgroup.controllers"))
    return { driver: "systemd", source: "its default on cgroup v2" };
  const guess = files.exists("/sys/fs/cgroup") ? "" : ", which is assumed, since there is no /sys/fs/cgroup to look at";
  return { driver: "cgroupfs", source: `its default on cgroup v1${guess}` };
}
