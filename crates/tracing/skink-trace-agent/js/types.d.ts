/** The native side of the probes. */
interface Host {
  /** `Mailbox` in `src/engine/mailbox.rs`. */
  mailbox: ArrayBuffer;
  /** Where calls are counted. There are none if calls are timed. */
  slots?: ArrayBuffer;
  /** Acts on the request in the mailbox. */
  ask(): void;
  /** Gives nothing if the module is not to be traced. */
  rewriteWasm(bytes: ArrayBuffer, loader: string): ArrayBuffer | undefined;
}

interface Addon extends Host {
  /** Gives nothing if the file is not to be traced. */
  rewrite(source: string, path: string, format: unknown): string | undefined;
  /** Adds a warning to the trace. */
  warn(text: string): void;
  probesSource?: string;
  wasmSource: string;
}

/** One call of a function that can be suspended. */
interface Activation {
  pause<T>(value?: T): T | undefined;
  wake<T>(value?: T): T | undefined;
  /** For `yield*`. The function runs while the iterator's methods do, and is paused in between. */
  iterate(iterable: any): unknown;
  /** The same for `for await`, and for `yield*` in an async generator. */
  stream(iterable: any): unknown;
  end(): void;
}

/** `__skink`, which rewritten code calls. */
interface Probes {
  /** Gives a token for `exit` and `land`. */
  enter(id: number): number;
  /** Leaves the function, and any that it called and that left without a word. */
  exit(token: number): void;
  /** The function has caught an exception. */
  land(token: number, id: number): void;
  /** What has just been entered may be left without a probe. */
  watch(): void;
  /** Counts a generator's call. */
  call(id: number): void;
  /** The body of a generator whose call has been counted. */
  start(id: number): Activation;
  begin(id: number): Activation;
  /** The same two for async generators and async functions, whose elapsed time is measured too. */
  startAsync(id: number): Activation;
  beginAsync(id: number): Activation;
  /** The top level of an ES module. */
  module(id: number): Activation;
}

/** `closesModules` says whether the host itself ends the top level of a module that throws. */
type MakeProbes = (host: Host, closesModules: boolean) => Probes;

/** `loader` gives the script that called into `WebAssembly`, or nothing if that is the engine's own. */
type TraceWasm = (host: Host, probes: Probes, loader: () => string | undefined) => void;
