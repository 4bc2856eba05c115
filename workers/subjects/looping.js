// Never answers. Only the CPU limit ends its requests.

/** @satisfies {ExportedHandler} */
export default {
  fetch() {
    for (;;);
  },
};
