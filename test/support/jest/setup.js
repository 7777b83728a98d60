import process from "node:process";
import { showValues } from "../../../hooks/src/model/hidden.js";

// For the code that tests call directly. A command that they start hides values, as it does for users.
showValues();

// The lab's Go programs, and Helm, spend much of their time collecting garbage. Tests have memory to spare, and no time.
process.env.GOGC ??= "400";
process.env.GOMEMLIMIT ??= "1500MiB";
