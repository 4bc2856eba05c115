// A Worker's clock. Each server tells it when a trigger is due, and it acts on the first to do so.

import { DurableObject } from "ext:io/cloudflare_workers.js";
import { report } from "ext:web/report.js";
import { instanceOf, queueNamed, tell } from "ext:work/reach.js";
import { Response } from "ext:workers/response.js";

/** @extends {DurableObject<import("ext:objects/state.js").DurableObjectState>} */
export class Clock extends DurableObject {
  /** @param {Request} request From edge-node/src/serve/clock.rs. */
  async fetch(request) {
    const { queue, worker, cron, workflow, time } = await request.json();
    const [{ kv }, key] = [this.ctx.storage, `${workflow} ${cron}`];
    if (queue) {
      await queueNamed(queue).wake();
    } else if (workflow) {
      // An id can be taken only once.
      const schedule = { cron, scheduledTime: time };
      await instanceOf(workflow, `cron-${time}-${cron.replace(/\W/g, "_")}`).create(undefined, schedule);
    } else if (time > (kv.get(key) ?? 0)) {
      // The output gate holds the call until this is durable, so a crash cannot make it run twice.
      kv.put(key, time);
      this.ctx.waitUntil(tell(worker, "runTrigger", cron, time).catch(report));
    }
    return new Response(null, { status: 204 });
  }
}
