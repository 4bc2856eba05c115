import lib from "node:edgelab/lib/internal/net";

const { isIP, isIPv4, isIPv6 } = lib;

export default { isIP, isIPv4, isIPv6 };
