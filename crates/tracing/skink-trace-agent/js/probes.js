/**
 * What rewritten code calls. The JIT inlines `enter` and `exit` into every traced function, so they are tiny, and
 * reach nothing that the program could have replaced.
 *
 * @satisfies {MakeProbes}
 */
((host, closesModules) => {
  'use strict';

  const [ENTER, LEAVE, SUSPEND, RESUME, COUNT, BEGIN_CALIBRATION, END_LAP, END_CALIBRATION] = [0, 1, 2, 3, 4, 5, 6, 7];
  const [ENTER_ASYNC, START_ASYNC, LEAVE_ASYNC] = [8, 9, 10];
  /** The token of a function that no other has called. */
  const OUTERMOST = 1;
  /** The request, its argument, its answer, and the id of the running function. */
  const mailbox = new Int32Array(host.mailbox, 0, 4);
  const time = new Float64Array(host.mailbox, 16, 1);
  const { ask } = host;
  const [{ imul }, { apply }] = [Math, Reflect];

  /** @type {(request: number, argument: number) => number} */
  const send = (request, argument) => {
    mailbox[0] = request;
    mailbox[1] = argument;
    ask();
    return mailbox[2];
  };

  /**
   * @typedef {Pick<Probes, 'enter' | 'exit' | 'land'> & { suspend(token: number): void, resume(id: number): number }} Way
   */

  /**
   * A token is a depth.
   * @returns {Way}
   */
  const timing = () => ({
    enter(id) {
      mailbox[0] = ENTER;
      mailbox[1] = id;
      ask();
      return mailbox[2];
    },
    exit(token) {
      mailbox[0] = LEAVE;
      mailbox[1] = token;
      ask();
    },
    land: (token) => void send(LEAVE, token + 1),
    suspend: (token) => void send(SUSPEND, token),
    resume: (id) => send(RESUME, id),
  });

  /**
   * A token is the caller's id. Each pair of a caller and a callee has a slot in a hash table.
   * @param {ArrayBuffer} slots
   * @returns {Way}
   */
  const counting = (slots) => {
    const MAX_TRIES = 8;
    const ids = new Int32Array(slots);
    const counts = new Float64Array(slots);
    const mask = slots.byteLength / 16 - 1;

    /** @type {(first: number, caller: number, id: number) => void} */
    const countElsewhere = (first, caller, id) => {
      for (let tries = 0; tries < MAX_TRIES; tries++) {
        const slot = (first + tries) & mask;
        if (ids[slot * 4] === 0) {
          ids[slot * 4 + 1] = id;
          ids[slot * 4] = caller;
        }
        if (ids[slot * 4] === caller && ids[slot * 4 + 1] === id) {
          counts[slot * 2 + 1]++;
          return;
        }
      }
      send(COUNT, id);
    };
    return {
      enter(id) {
        const caller = mailbox[3];
        const slot = ((imul(id, 0x9e3779b1) >> 12) + caller) & mask;
        if (ids[slot << 2] === caller && ids[(slot << 2) | 1] === id) counts[(slot << 1) | 1]++;
        else countElsewhere(slot, caller, id);
        mailbox[3] = id;
        return caller;
      },
      exit(token) {
        mailbox[3] = token;
      },
      land(_, id) {
        mailbox[3] = id;
      },
      suspend(token) {
        mailbox[3] = token;
      },
      resume(id) {
        const caller = mailbox[3];
        mailbox[3] = id;
        return caller;
      },
    };
  };

  const { enter, exit, land, suspend, resume } = host.slots ? counting(host.slots) : timing();

  /** @implements {Activation} */
  class Call {
    // These are fields, since assigning a new property would run a setter on `Object.prototype`.
    id = 0;
    token = 0;
    spent = 0;
    /** The clock at an async function's first entry. It stays 0 for other functions, and if calls are only counted. */
    began = 0;

    /**
     * @param {number} id
     * @param {number} token
     */
    constructor(id, token) {
      /** 0 once it has ended. */
      this.id = id;
      /** 0 while it is suspended. */
      this.token = token;
    }

    /** @type {Activation['pause']} */
    pause(value) {
      if (this.token !== 0) {
        suspend(this.token);
        this.token = 0;
        this.spent = time[0];
      }
      return value;
    }

    /** @type {Activation['wake']} */
    wake(value) {
      if (this.token !== 0) {
        land(this.token, this.id);
      } else if (this.id !== 0) {
        time[0] = this.spent;
        this.token = resume(this.id);
      }
      return value;
    }

    /** @type {Activation['iterate']} */
    iterate(iterable) {
      return this.relay(iterable, Symbol.iterator, iterable?.[Symbol.iterator]);
    }

    /** @type {Activation['stream']} */
    stream(iterable) {
      const begin = iterable?.[Symbol.asyncIterator];
      return begin == null ? this.iterate(iterable) : this.relay(iterable, Symbol.asyncIterator, begin);
    }

    /**
     * What is not iterable is handed on, so that the engine gives its own error.
     * @param {unknown} iterable
     * @param {symbol} kind
     * @param {unknown} begin
     */
    relay(iterable, kind, begin) {
      if (typeof begin !== 'function') return iterable;
      const iterator = apply(begin, iterable, []);
      if (Object(iterator) !== iterator) return { [kind]: () => iterator };
      /** @type {(method: unknown) => unknown} */
      const awake = (method) => {
        if (typeof method !== 'function') return method;
        return (/** @type {unknown[]} */ ...all) => {
          this.wake();
          try {
            return apply(method, iterator, all);
          } finally {
            this.pause();
          }
        };
      };
      const relayed = {
        next: awake(iterator.next),
        get return() {
          return awake(iterator.return);
        },
        get throw() {
          return awake(iterator.throw);
        },
      };
      return { [kind]: () => relayed };
    }

    end() {
      // A rejection has come straight here, and listeners have not yet been told that the call is over.
      if (this.token === 0) this.wake();
      if (this.token !== 0 && this.began !== 0) {
        time[0] = this.began;
        send(LEAVE_ASYNC, this.token);
      } else if (this.token !== 0) {
        exit(this.token);
      }
      this.token = this.id = 0;
    }
  }

  /** An exception leaves a module without a probe. If its top level is still open once a job runs, that is why. */
  class ModuleCall extends Call {
    async endIfThrown() {
      await undefined;
      if (this.token === 0) return;
      this.token = OUTERMOST;
      this.end();
    }

    /** @type {Activation['wake']} */
    wake(value) {
      if (this.token === 0) this.endIfThrown();
      return super.wake(value);
    }
  }

  let isWatching = false;

  /** Under Node.js no call is under way when a job runs, so whatever is still open then was left by an exception. */
  const closeLeftovers = async () => {
    isWatching = true;
    await undefined;
    isWatching = false;
    exit(OUTERMOST);
  };

  /** @type {Probes['begin']} */
  const begin = (id) => new Call(id, enter(id));

  /** @type {Probes['start']} */
  const start = (id) => {
    const call = new Call(id, 0);
    call.wake();
    return call;
  };

  /** @type {(request: number, id: number) => Activation} */
  const beginElapsing = (request, id) => {
    const call = new Call(id, send(request, id));
    call.began = time[0];
    return call;
  };

  /** @type {Probes} */
  const probes = {
    enter,
    exit,
    land,
    watch() {
      if (!isWatching && !closesModules) closeLeftovers();
    },
    call: (id) => suspend(enter(id)),
    begin,
    start,
    beginAsync: host.slots ? begin : (id) => beginElapsing(ENTER_ASYNC, id),
    startAsync: host.slots ? start : (id) => beginElapsing(START_ASYNC, id),
    module(id) {
      const call = new ModuleCall(id, enter(id));
      if (!closesModules) call.endIfThrown();
      return call;
    },
  };

  // The calibration runs long enough for the JIT to optimize it, as it will the hot functions in which the cost adds
  // up.
  if (send(BEGIN_CALIBRATION, 0)) {
    const [CALLS_IN_LAP, LAPS] = [500, 1000];
    const empty = () => exit(enter(1));
    const lap = () => {
      for (let calls = 0; calls < CALLS_IN_LAP; calls++) empty();
    };
    for (let laps = 0; laps < LAPS; laps++) {
      lap();
      send(END_LAP, 2 * CALLS_IN_LAP);
    }
  }
  send(END_CALIBRATION, 0);
  return Object.freeze(probes);
});
