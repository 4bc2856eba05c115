//! What a Worker cannot reach.

use crate::bench::{ask, handler, module, run};

#[test]
fn isolates_share_a_thread_but_no_state_and_end_in_any_order() {
    run(async |bench| {
        let counter = || bench.worker(handler("Object.prototype.n = (({}).n ?? 0) + 1; return new Response([].n)"));
        let (first, second) = (counter(), counter());
        for (worker, count) in [(&first, "1"), (&first, "2"), (&second, "1"), (&first, "3")] {
            assert_eq!(ask(worker, "/").await, count);
        }
        drop(first);
        assert_eq!(ask(&second, "/").await, "2");

        let random = async || ask(&bench.worker(handler("return new Response(Math.random())")), "/").await;
        assert_ne!(random().await, random().await, "the snapshot's random numbers were inherited");
    });
}

#[test]
fn every_clock_reads_zero_at_the_top_level_and_stands_still_in_a_turn() {
    run(async |bench| {
        let worker = bench.worker(module(
            "const format = new Intl.DateTimeFormat('en', { dateStyle: 'short', timeStyle: 'long' });
             const exact = new Intl.DateTimeFormat('en', { second: 'numeric', fractionalSecondDigits: 3 });
             const clocks = () => [Date.now(), +new Date(), performance.now(), exact.format(), Date(),
               globalThis.Temporal?.Now.instant().epochMilliseconds ?? 0].join();
             const early = [Date.now(), format.format().replace(/\\s/g, ' '), format.resolvedOptions().timeZone];
             export default { async fetch() {
               const before = clocks();
               for (let i = 0; i < 3e5; i++) await Math.sqrt(i);
               const after = clocks();
               await scheduler.wait(2);
               return Response.json([...early, before === after, after === clocks()]);
             } }",
        ));
        assert_eq!(ask(&worker, "/").await, r#"[0,"1/1/70, 12:00:00 AM UTC","UTC",true,false]"#);
    });
}

#[test]
fn code_cannot_be_made_and_the_thread_cannot_be_blocked() {
    run(async |bench| {
        for (code, error) in [
            ("eval('1')", "EvalError"),
            ("Response.constructor('return 1')", "EvalError"),
            ("await WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]))", "CompileError"),
            ("await WebAssembly.compileStreaming(new Response())", "TypeError"),
            ("Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)", "TypeError"),
            ("Atomics.waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1)", "TypeError"),
            ("await import('ext:core/ops')", "Error"),
            ("await import('ext:workers/dispatch.js')", "Error"),
            ("await import('node:fs')", "Error"),
            ("await import('data:text/javascript,1')", "Error"),
            ("await import('file:///etc/hostname', { with: { type: 'text' } })", "Error"),
            ("Deno", "ReferenceError"),
            ("__bootstrap", "ReferenceError"),
        ] {
            let worker =
                bench.worker(handler(&format!("try {{ {code} }} catch (e) {{ return new Response(e.name) }}")));
            assert_eq!(ask(&worker, "/").await, error, "{code}");
        }
    });
}

/// It walks all that it can get hold of: the globals, its arguments, the frames of stacks that pass through
/// the runtime, and whatever the runtime shows to the built-ins that it has replaced.
#[test]
fn no_path_leads_to_an_op() {
    run(async |bench| {
        let worker = bench.worker(module(
            r#"const seen = new Set(), { apply, ownKeys, getOwnPropertyDescriptor, getPrototypeOf } = Reflect;
               const add = Set.prototype.add.bind(seen);
               const spied = [[Function.prototype, 'call'], [Function.prototype, 'apply'], [Function.prototype, 'bind'],
                 [Promise.prototype, 'then'], [Array.prototype, 'push'], [Map.prototype, 'set'], [WeakMap.prototype, 'set'],
                 [Object, 'defineProperty'], [Object, 'assign'], [Object, 'entries'], [Reflect, 'apply']];
               for (const [holder, name] of spied) {
                 const real = holder[name];
                 holder[name] = function (...rest) { add(this); add(rest); return apply(real, this, rest); };
               }
               Object.defineProperty(Object.prototype, 'then', { get() { add(this); } });
               Error.prepareStackTrace = (_, frames) => frames.map((frame) => [frame.getThis(), frame.getFunction()]);

               export default { async fetch(...given) {
                 add(globalThis).add(given).add(new Error().stack);
                 add(await new Response(new Blob(['a']).stream()).text());
                 add(await fetch('http://origin.test/').then((response) => (add(new Error().stack), response)));
                 structuredClone({ get a() { add(new Error().stack); } });
                 try { new URL('nope'); } catch (error) { add(error.stack); }
                 const ops = [];
                 for (const value of seen) {
                   if (Object(value) !== value) continue;
                   if (typeof value === 'function' && /^op_/.test(getOwnPropertyDescriptor(value, 'name')?.value)) {
                     ops[ops.length] = value.name;
                   }
                   add(getPrototypeOf(value));
                   for (const key of ownKeys(value)) {
                     const property = getOwnPropertyDescriptor(value, key);
                     add(property.value).add(property.get).add(property.set);
                     if (value === globalThis) add(value[key]);
                   }
                 }
                 return new Response(`${seen.has(ReadableStream.prototype.tee)} [${ops}]`);
               } }"#,
        ));
        assert_eq!(ask(&worker, "/").await, "true []", "{:?}", bench.take_log());
    });
}
