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
  /** Gives 1 if a text that `vm` compiles under this name may get probes, and otherwise 0. */
  wantsScript(path: string): number;
  /** `topLevel` is the id of the top level, or 0. A script's has no probes, so whoever runs it must enter it. */
  rewriteScript(
    source: string,
    path: string,
    kind: Unit['kind'],
    lineOffset: number,
    columnOffset: number,
  ): { text: string; topLevel: number } | undefined;
  /** Has `edit` change each stack trace before Node.js formats it. Gives nothing if that is not possible. */
  editCallSites(edit: (sites: NodeJS.CallSite[]) => void): number | undefined;
  /** Adds a warning to the trace. */
  warn(text: string): void;
  probesSource?: string;
  wasmSource: string;
  vmSource: string;
  positionsSource: string;
  sourceTextSource: string;
}

interface SourceText {
  /** Makes the `toString` of a context's `Function.prototype` leave probes out. */
  hideProbes(prototype: Function): void;
  /** The text may end inside a probe. */
  withoutProbes(text: string): string;
}

/** What a program gives to `vm` to compile. */
interface Unit {
  kind: 'script' | 'function' | 'module';
  source: string;
  /** The name that stack traces show. */
  name: string;
  lineOffset: number;
  columnOffset: number;
}

/** A unit, and its text with probes. */
interface ProbedUnit extends Unit {
  text: string;
  topLevel: number;
}

interface Positions {
  /** Gives each call site the column that it would have without probes, and removes Skink's own. */
  restoreSites(sites: NodeJS.CallSite[]): void;
  /** Takes the probes out of the line that `vm` quotes above an error's stack trace. */
  restoreQuote(error: Error): void;
}

/** `units` are keyed by name, and have the latest first. */
type MakePositions = (units: Map<string, ProbedUnit[]>, sourceText: SourceText) => Positions;

type TraceVm = (parts: {
  addon: Addon;
  probes: Probes;
  sourceText: SourceText;
  makePositions: MakePositions;
  pathOf(url: string): string;
  require: NodeJS.Require;
}) => void;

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
