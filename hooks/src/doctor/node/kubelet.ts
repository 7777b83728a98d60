import type { Json } from "../../model/json.js";
import { valueAt } from "../../model/path.js";
import type { NodeFiles } from "./files.js";
import { Service } from "./service.js";
import { asDriver, type Setting } from "./setting.js";

export interface Kubelet extends Setting {
  /** The runtime's socket, or `docker` for dockershim. Empty if nothing names it, and its version is not known. */
  endpoint: string;
  /** Whether it asks the runtime for the driver. Undefined where its version is not known. */
  asksRuntime: boolean | undefined;
}

const ENVIRONMENT_FILES = [
  "/var/lib/kubelet/kubeadm-flags.env",
  "/etc/default/kubelet",
  "/etc/sysconfig/kubelet",
  "/etc/kubernetes/kubelet.env",
  "/etc/eks/kubelet/environment",
];
/** Of kubeadm, EKS, Kubespray, GKE and OpenShift. Under kubeadm, the last is a kubeconfig. */
const CONFIG_FILES = [
  "/var/lib/kubelet/config.yaml",
  "/etc/kubernetes/kubelet/kubelet-config.json",
  "/etc/kubernetes/kubelet/config.json",
  "/etc/kubernetes/kubelet-config.yaml",
  "/home/kubernetes/kubelet-config.yaml",
  "/etc/kubernetes/kubelet.conf",
];
/** Off by default from 1.28, and on from 1.31. */
const GATE = "KubeletCgroupDriverFromCRI";

/** Flags win over drop-in configs, and those over the main one. */
export function readKubelet(files: NodeFiles): Kubelet | undefined {
  const service = new Service(files, "kubelet", ENVIRONMENT_FILES);
  const configs = configFiles(files, service);
  if (!service.isPresent && configs.length === 0) return undefined;
  const configured = (...path: string[]): { text: Json | undefined; file: string } | undefined =>
    configs
      .map((file) => ({ text: valueAt(files.settings(file), path), file }))
      .findLast(({ text }) => text !== undefined);

  const set = service.flag("--cgroup-driver").at(-1) ?? configured("cgroupDriver");
  const driver = asDriver(set?.text);
  const endpoint =
    service.flag("--container-runtime").findLast(({ text }) => text === "docker") ??
    service.flag("--container-runtime-endpoint").at(-1) ??
    configured("containerRuntimeEndpoint");
  const gates = service.flag("--feature-gates").flatMap(({ text }) => text.split(","));
  const gate =
    gates.findLast((entry) => entry.startsWith(`${GATE}=`))?.endsWith("=true") ??
    configured("featureGates", GATE)?.text;
  const [, minor] = files.packageVersion("kubelet") ?? [];
  const isGateOnByDefault = minor === undefined ? undefined : minor >= 31;
  return {
    driver: driver ?? "cgroupfs",
    source: driver && set ? set.file : "its default",
    endpoint: typeof endpoint?.text === "string" ? endpoint.text : defaultEndpoint(minor),
    asksRuntime: typeof gate === "boolean" ? gate : isGateOnByDefault,
  };
}

/** dockershim, the default until then, was removed in 1.24. */
function defaultEndpoint(minor: number | undefined): string {
  if (minor === undefined) return "";
  return minor < 24 ? "docker" : "containerd";
}

function configFiles(files: NodeFiles, service: Service): string[] {
  const named = service.flag("--config").at(-1)?.text;
  const usual = service.hasCommand ? [] : CONFIG_FILES;
  const main = named ?? usual.find((file) => files.exists(file) && files.settings(file)?.kind !== "Config");
  const folder = service.flag("--config-dir").at(-1)?.text;
  return [...(main ? [main] : []), ...(folder ? files.glob(`${folder}/*.conf`) : [])];
}
