import type { DaemonSet, Node } from "./types.js";

/** Labels that say a node has an NVIDIA GPU: the GPU operator's, Node Feature Discovery's, Karpenter's and AKS's. */
export const GPU_LABELS: Readonly<Record<string, string>> = {
  "nvidia.com/gpu.present": "true",
  "feature.node.kubernetes.io/pci-10de.present": "true",
  "feature.node.kubernetes.io/pci-0300_10de.present": "true",
  "feature.node.kubernetes.io/pci-0302_10de.present": "true",
  "karpenter.k8s.aws/instance-gpu-manufacturer": "nvidia",
  "kubernetes.azure.com/accelerator": "nvidia",
};

/** Clouds put a GPU's model in these. */
const GPU_MODEL_LABELS = ["cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator"];

/** Each label of the node that marks it as having a GPU, as a key and a value. */
export function gpuLabelsOf({ metadata }: Node): [string, string][] {
  return Object.entries(metadata.labels ?? {}).filter(
    ([key, value]) => GPU_LABELS[key] === value || (GPU_MODEL_LABELS.includes(key) && value.startsWith("nvidia")),
  );
}

/** Capacity alone would not do: a node reports it only once a device plugin runs there. */
export function hasGpu(node: Node): boolean {
  return gpuLabelsOf(node).length > 0 || advertisesGpu(node);
}

export function advertisesGpu({ status }: Node): boolean {
  return Number(status?.capacity?.["nvidia.com/gpu"] ?? 0) > 0;
}

export function isGpuDaemonSet({ metadata, spec }: DaemonSet): boolean {
  const { containers, nodeSelector } = spec.template.spec;
  const clues = [metadata.name, ...containers.map(({ image }) => image), ...Object.keys(nodeSelector ?? {})];
  return /nvidia|gpu|dcgm|10de/i.test(clues.join(" ")) && !/node-feature-discovery/.test(clues.join(" "));
}
