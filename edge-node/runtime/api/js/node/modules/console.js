// The global console's methods, without its class.

export default { ...console };
