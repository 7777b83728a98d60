import { valueAt } from "../../model/path.js";
import type { NodeFiles } from "./files.js";
import { Service } from "./service.js";
import { asDriver, type Runtime } from "./setting.js";

function serviceOf(files: NodeFiles): Service {
  return new Service(files, "crio", ["/etc/sysconfig/crio", "/etc/default/crio"]);
}

export function hasCrio(files: NodeFiles): boolean {
  return serviceOf(files).isPresent || files.exists("/etc/crio");
}

/** The flag wins over the variable, that over the drop-ins, and those over crio.conf. */
export function readCrio(files: NodeFiles): Runtime {
  const service = serviceOf(files);
  const main = service.flag("--config", "-c").at(-1)?.text ?? "/etc/crio/crio.conf";
  const folder = service.flag("--config-dir", "-d").at(-1)?.text ?? "/etc/crio/crio.conf.d";
  const set = [
    ...[main, ...files.glob(`${folder}/*`)].map((file) => ({
      text: valueAt(files.toml(file), ["crio", "runtime", "cgroup_manager"]),
      file,
    })),
    service.environment.get("CONTAINER_CGROUP_MANAGER"),
    ...service.flag("--cgroup-manager"),
  ].findLast((setting) => asDriver(setting?.text));
  const [, minor] = files.packageVersion("cri-o") ?? [];
  const handler = {
    name: "CRI-O",
    driver: asDriver(set?.text) ?? "systemd",
    source: set?.file ?? "its default",
    toSystemd: `Set the cgroup manager to systemd in ${set?.file ?? main}`,
  };
  return { handlers: [handler], tellsKubelet: minor === undefined ? undefined : minor >= 28 };
}
