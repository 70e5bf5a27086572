// Long polling: `rayhelm ui` holds each request until its answer differs from the one shown.

const RETRY_MS = 2000;

export class Follower {
  #address;
  #show;
  #fail;
  #request = new AbortController();

  // `show` gets each new answer's text. `fail` gets a message, or "" once all is well.
  constructor(address, show, fail) {
    this.#address = address;
    this.#show = show;
    this.#fail = fail;
  }

  stop() {
    this.#request.abort();
  }

  async start(shown = "") {
    this.stop();
    const { signal } = (this.#request = new AbortController());
    while (!signal.aborted) {
      try {
        // A browser has six connections to a server, so a hidden tab must not hold any.
        if (document.hidden) await nextEvent(document, "visibilitychange");
        const answer = await fetch(this.#address(), {
          headers: { "Rayhelm-Shown": shown },
          // The browser's cache would make a reload of this address wait for the answer.
          cache: "no-store",
          signal: untilHidden(signal),
        });
        const text = await answer.text();
        if (signal.aborted) return;
        if (!answer.headers.has("Rayhelm-Version")) throw new Refusal(text);
        this.#fail("");
        shown = answer.headers.get("Rayhelm-Version");
        if (answer.status !== 204) this.#show(text);
      } catch (error) {
        if (error.name === "AbortError") continue;
        this.#fail(explain(error));
        shown = "";
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
  }
}

export class Refusal extends Error {}

export function explain(error) {
  if (error instanceof Refusal) return error.message;
  return "rayhelm ui does not answer, so this page is out of date. If the command has ended, start it again and open the address that it prints.";
}

let visible = new AbortController();
document.addEventListener("visibilitychange", () => {
  visible.abort();
  visible = new AbortController();
});

function untilHidden(signal) {
  return AbortSignal.any([signal, visible.signal]);
}

function nextEvent(target, name) {
  return new Promise((resume) => target.addEventListener(name, resume, { once: true }));
}
