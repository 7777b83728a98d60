import process from "node:process";

// The lab's Go programs, and Helm, spend much of their time collecting garbage. Tests have memory to spare, and no time.
process.env.GOGC ??= "400";
process.env.GOMEMLIMIT ??= "1500MiB";
