import { InputError } from "../model/input-error.js";
import { only, valueOf, written, type Flag } from "./arguments.js";

/** The cluster and the namespace that Helm is about to use. */
export interface Target {
  namespace: string;
  kubeconfig?: string;
  context?: string;
  /** The same, for other Helm commands. */
  helmFlags: string[];
}

/** Helm takes its global flags out of a plugin's arguments, and passes them in these variables. */
const OVERRIDES = {
  "--kube-apiserver": "HELM_KUBEAPISERVER",
  "--kube-token": "HELM_KUBETOKEN",
  "--kube-as-user": "HELM_KUBEASUSER",
  "--kube-as-group": "HELM_KUBEASGROUPS",
  "--kube-ca-file": "HELM_KUBECAFILE",
  "--kube-tls-server-name": "HELM_KUBETLS_SERVER_NAME",
  "--kube-insecure-skip-tls-verify": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
};

export function targetOf(flags: readonly Flag[], env: NodeJS.ProcessEnv): Target {
  // To ignore one would be to write CRDs in another cluster, or as another user, than Helm.
  for (const [flag, variable] of Object.entries(OVERRIDES)) {
    if (only(flags, [flag]).length > 0 || !["", "false"].includes(env[variable] ?? "")) {
      throw new InputError(`crdlift connects by a kubeconfig alone; put ${flag} (${variable}) in one`);
    }
  }
  const namespace = valueOf(flags, "--namespace") || env.HELM_NAMESPACE;
  if (!namespace) throw new InputError("give --namespace, or run this as `helm crdlift`");
  return {
    namespace,
    kubeconfig: valueOf(flags, "--kubeconfig"),
    context: valueOf(flags, "--kube-context") || env.HELM_KUBECONTEXT || undefined,
    helmFlags: [`--namespace=${namespace}`, ...written(only(flags, ["--kubeconfig", "--kube-context"]))],
  };
}
