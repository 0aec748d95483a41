/** A request that is followed. Samples read its first three properties. */
interface FollowedRequest {
  mark: number;
  /** It is 0 once the request has ended. */
  id: number;
  /** The name of its route, or 0 while that is not known. */
  route: number;
  arrivedNs: number;
  startedNs: number;
  /** Node's `IncomingMessage`, with whatever a framework has added. */
  message: any;
  /** The route of Express that `route` was found for. */
  expressRoute: unknown;
  waits: Waits | undefined;
}

/** The program's own tags. Samples read the first two properties. */
interface Tags {
  mark: number;
  name: number;
  values: Map<string, string>;
}

interface Context {
  request(): FollowedRequest | undefined;
  tags(): Tags | undefined;
  /** Sets the request for the rest of the current callback, and for all that it starts. */
  enterRequest(request: FollowedRequest): void;
  runInRequest<T>(request: FollowedRequest, work: () => T): T;
  runWithTags<T>(tags: Tags, work: () => T): T;
  /** Call this after a change to a request's id or route. */
  publish(): void;
}

interface Wait {
  startNs: number;
  /** The number of the stack that began it, or 0. */
  origin: number;
}

interface Waits {
  /** How many more of the request's waits get a stack. */
  walks: number;
  timers: { timer: any; wait: Wait }[];
  /** Calls of an HTTP client that has not yet written to its socket. */
  unsent: Wait[];
}

interface Call {
  request: FollowedRequest;
  wait: Wait;
}

/** The message of the channel `http.server.request.start`. */
interface RequestStart {
  request: import('node:http').IncomingMessage;
  response: import('node:http').ServerResponse;
  socket: import('node:net').Socket;
  server: import('node:http').Server;
}

interface ExpressLayer {
  route?: object;
  handle: Function;
  /** `match` sets these two. */
  path: string;
  params: Record<string, unknown>;
  pattern?: unknown;
  match(path: string): boolean | Pick<ExpressLayer, 'path' | 'params' | 'pattern'>;
}
