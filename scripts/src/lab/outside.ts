/** The one process of an isolated lab that is outside its network namespace. It ends with the supervisor's group. */
import { forwardPort } from "./forward-port.js";
import { socketFor } from "./isolation.js";
import type { SupervisorOptions } from "./state.js";

const { dir, ports } = JSON.parse(process.argv[2] ?? "") as SupervisorOptions;
for (const port of [ports.api, ports.etcd])
  await forwardPort({ host: "127.0.0.1", port }, { path: socketFor(dir, port) });
