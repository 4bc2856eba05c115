// deno_web's events and abort signals, joined to our timers and our log.

import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { EventTarget, saveGlobalThisReference } from "ext:deno_web/02_event.js";
import { AbortController, AbortSignal } from "ext:deno_web/03_abort_signal.js";
import { withoutStores } from "ext:web/async_context.js";
import { report } from "ext:web/report.js";
import { setTimeout } from "ext:web/timers.js";
import { has } from "ext:workers/compatibility.js";
import { lazily, loaded } from "ext:workers/lazy.js";

export * from "ext:deno_web/02_event.js";
export { AbortController, AbortSignal };

loaded.AbortSignal = AbortSignal;

if (!has("set_event_target_this") || !has("spec_compliant_dispatch_exceptions")) {
  lazily("ext:legacy/events.js")().amend(EventTarget.prototype);
}

// deno_web offers a listener's exception to this object, and would end the isolate if it were not taken.
saveGlobalThisReference({
  /** @param {ErrorEvent} event */
  dispatchEvent(event) {
    report(event.error);
    return false;
  },
});

AbortSignal.timeout = (delay) => {
  const controller = new AbortController();
  const abort = () => controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError"));
  withoutStores(() => setTimeout(abort, delay));
  return controller.signal;
};
