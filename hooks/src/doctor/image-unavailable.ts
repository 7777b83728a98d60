import type { Finding } from "../model/finding.js";
import { containersOf } from "../workloads/pods.js";
import type { Pod } from "../workloads/types.js";
import { excerpt, type Evidence } from "./evidence.js";
import { isAbout, readEvents } from "./read/events.js";
import { imageOf, readWorkloads } from "./read/pods.js";

const WAITING = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable"];
const CREDENTIALS = "Give the pod a pull secret for this registry, in its own namespace (imagePullSecrets).";

/** In this order, since a refusal and a wrong platform are often worded as "not found" too. */
const CAUSES: { sign: RegExp; cause: string; remedy: string }[] = [
  {
    sign: /InvalidImageName|invalid reference format/,
    cause: "its name is not valid",
    remedy: "Look for an empty or misspelt registry, repository or tag among the values.",
  },
  {
    sign: /ErrImageNeverPull/,
    cause: "it is not on the node, and its pull policy is Never",
    remedy: "Load it onto the node, or set the pull policy to IfNotPresent.",
  },
  {
    sign: /no match(?:ing manifest)? for (?:platform|linux)|no image found in (?:image index|manifest list)/i,
    cause: "it is not built for the node's architecture",
    remedy: "Use an image built for the node, or select nodes by kubernetes.io/arch.",
  },
  {
    sign: /toomanyrequests|too many requests|rate limit|QPS exceeded/i,
    cause: "the pull was rate-limited",
    remedy: "Pull with an account, or from a mirror.",
  },
  {
    sign: /repository does not exist or may require/i,
    cause: "credentials are missing, unless the repository's name is wrong",
    remedy: CREDENTIALS,
  },
  {
    sign: /\b40[13]\b|unauthorized|forbidden|denied|authentication required|auth credentials|failed to authorize: (?!.*dial tcp)/i,
    cause: "credentials are missing or were refused",
    remedy: CREDENTIALS,
  },
  {
    sign: /manifest unknown|name unknown|not ?found|\b404\b/i,
    cause: "the registry has no such tag",
    remedy:
      "Set a tag that is published. A chart from a Git branch may name one that is not yet; a mirror may lack it.",
  },
  {
    sign: /x509|certificate|HTTP response to HTTPS/i,
    cause: "the node does not trust the registry",
    remedy: "Add the registry's CA to the container runtime.",
  },
  {
    sign: /no such host|dial tcp|timeout|deadline exceeded|connection re(?:fused|set)|RegistryUnavailable/i,
    cause: "the node can't reach the registry",
    remedy: "Check the node's DNS, proxy and firewall, or use a mirror.",
  },
];

export async function imageUnavailable(evidence: Evidence): Promise<Finding[]> {
  const findings = new Map<string, Finding>();
  for (const { title, pods } of await readWorkloads(evidence)) {
    for (const pod of pods) {
      for (const { name, state: { waiting = {} } = {} } of containersOf(pod)) {
        const image = imageOf(pod, name);
        if (!WAITING.includes(waiting.reason ?? "") || findings.has(`${title} ${image}`)) continue;
        const status = `${waiting.reason}: ${waiting.message ?? ""}`;
        // While it backs off, an older kubelet keeps the cause only in an event.
        const said = causeOf(status, image) ? status : ((await eventText(evidence, pod, "Failed", image)) ?? status);
        const { cause = "the cause is not known", remedy } = causeOf(said, image) ?? {};
        const secret = remedy === CREDENTIALS && (await eventText(evidence, pod, "FailedToRetrieveImagePullSecret"));
        findings.set(`${title} ${image}`, {
          code: "image-unavailable",
          severity: "error",
          object: title,
          message: `can't pull ${image}: ${cause} (${excerpt(secret || said)})`,
          remedy,
        });
      }
    }
  }
  return [...findings.values()];
}

/** Names and URLs are left out: a tag may well be `401`. */
export function causeOf(message: string, image: string): (typeof CAUSES)[number] | undefined {
  const words = message.replaceAll(image, "").replace(/https?:\/\/\S+/g, "");
  return CAUSES.find(({ sign }) => sign.test(words));
}

async function eventText(evidence: Evidence, pod: Pod, reason: string, about = ""): Promise<string | undefined> {
  const events = await evidence.optional(readEvents(evidence, reason));
  return events?.find((event) => isAbout(event, pod) && event.message?.includes(about))?.message;
}
