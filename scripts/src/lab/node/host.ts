import { spawn, spawnSync, type ChildProcess } from "node:child_process";
import { chmodSync, closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { kill } from "../process.js";
import type { Network } from "./network.js";

const NOBODY = 65534;

/** In place of a network namespace: a pod that listens on every address gets only its own. */
const OWN_ADDRESS = `
const { Server } = require("node:net");
const listen = Server.prototype.listen;
const own = (host) => (!host || host === "0.0.0.0" || host === "::" ? process.env.LAB_POD_IP : host);
Server.prototype.listen = function (first, ...rest) {
  if (first?.port !== undefined) return listen.call(this, { ...first, host: own(first.host) }, ...rest);
  if (!/^\\d+$/.test(String(first))) return listen.call(this, first, ...rest);
  return listen.call(this, first, own(typeof rest[0] === "string" ? rest.shift() : undefined), ...rest);
};
`;

export interface Launch {
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  ip: string;
  /** What `Network.enter` gave. */
  within: string[];
  /** Whether `cwd` is also its root. */
  chroot: boolean;
  uid?: number;
  log: string;
}

/** The machine as pods see it. When the lab is run by root, they run as their own user, or as nobody. */
export class Host {
  /** Outside the lab's folder, which another user may not be able to enter. */
  readonly dir = mkdtempSync(join(tmpdir(), "lab-pods-"));
  private readonly preload = join(this.dir, "own-address.cjs");
  private readonly canSwitchUser: boolean;
  private readonly children = new Set<ChildProcess>();

  constructor(
    readonly network: Network,
    readonly images: Record<string, string> = {},
  ) {
    chmodSync(this.dir, 0o711);
    writeFileSync(this.preload, OWN_ADDRESS);
    this.canSwitchUser = spawnSync(process.execPath, [this.preload], { uid: NOBODY, gid: NOBODY }).status === 0;
  }

  launch({ argv, env, cwd, ip, within, chroot, uid, log }: Launch): ChildProcess {
    const user = this.canSwitchUser ? { uid: uid || NOBODY, gid: NOBODY } : undefined;
    // Entering a namespace and changing the root both take privileges, so `unshare` gives them up only afterwards.
    const confine = [
      "unshare",
      ...(chroot ? [`--root=${cwd}`, "--wd=/"] : []),
      ...(user ? [`--setuid=${user.uid}`, `--setgid=${user.gid}`] : []),
      "--",
    ];
    const hasNamespace = within.length > 0;
    const [program = "", ...args] = hasNamespace ? [...within, ...confine, ...argv] : argv;
    const output = openSync(log, "a");
    const child = spawn(program, args, {
      cwd,
      stdio: ["ignore", output, output],
      env: {
        PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
        HOME: chroot ? "/" : cwd,
        ...env,
        ...(!hasNamespace && {
          LAB_POD_IP: ip,
          NODE_OPTIONS: `--require ${JSON.stringify(this.preload)} ${env.NODE_OPTIONS ?? ""}`,
        }),
      },
      ...(!hasNamespace && user),
    });
    closeSync(output);
    this.children.add(child);
    return child.on("close", () => this.children.delete(child));
  }

  async stop(): Promise<void> {
    await Promise.all([...this.children].map(kill));
    rmSync(this.dir, { recursive: true, force: true });
  }
}
