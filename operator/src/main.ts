import { createServer } from "node:http";
import { connect } from "../../hooks/src/cluster/connect.js";
import { messageOf } from "../../hooks/src/cluster/errors.js";
import { own } from "../../hooks/src/model/json.js";
import { Election } from "./election.js";
import { log } from "./log.js";
import { buildProgram, type Options } from "./options.js";
import { Reconciler } from "./reconciler.js";

function die(reason: string): never {
  log(reason);
  process.exit(1);
}

async function operate({ namespace, leaderElect, healthPort }: Options): Promise<never> {
  let ready = false;
  createServer(({ url = "" }, response) => {
    const codes: Record<string, number> = { "/healthz": 200, "/readyz": ready ? 200 : 503 };
    response.writeHead(own(codes, url) ?? 404).end();
  }).listen(healthPort);

  const cluster = await connect();
  const election = leaderElect === undefined ? undefined : new Election(cluster, { namespace, name: leaderElect });
  process.on("SIGTERM", () => void Promise.allSettled([election?.resign()]).then(() => process.exit(0)));

  // A standby is ready too: otherwise a rolling update would wait for the leader that it is to replace.
  const reconciler = new Reconciler(cluster, namespace);
  await reconciler.sync();
  ready = true;

  await election?.win();
  void election?.hold(() => die("lost the lease"));
  log("reconciling");
  return reconciler.run();
}

await operate(buildProgram().parse().opts<Options>()).catch((error: unknown) => die(messageOf(error)));
