// Runs a real program against a mock of its model's API. The test plays the model, one call at a time.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { networkInterfaces } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { BIN, CHECKOUT, project, scratch } from '../../support/project.js';
import { PROGRAMS } from './programs.js';

const [MAIN, SUB] = ['Do the main task.', 'Do the subtask.'];

if (Object.keys(networkInterfaces()).join() !== 'lo')
  throw new Error('these programs run only where there is loopback alone: use npm run test:harnesses');

const textIn = (data) =>
  typeof data === 'string' ? data : Object.values(Object(data)).map(textIn).join('\n');

/** One conversation. Each method answers the last request, and gives what is new in the next. */
class Model {
  #arrival = deferred();
  #response;
  #length = 0;
  /** The first request, and all of its text. */
  request;
  context;

  constructor(program, exited) {
    Object.assign(this, { program, exited });
  }

  receive(body, response) {
    const messages = this.program.wire.messages(body);
    this.request ??= body;
    this.context ??= textIn(body);
    // The first of the new messages is the model's own.
    const news = textIn(messages.slice(this.#length + 1));
    [this.#length, this.#response] = [messages.length, response];
    this.#arrival.resolve(news);
  }

  /** Undefined if the program has exited instead. */
  next() {
    return Promise.race([this.#arrival.promise, this.exited.then(() => undefined)]);
  }

  send(answer) {
    this.#arrival = deferred();
    this.#response.end(this.program.wire.stream(answer));
  }

  async call(answer) {
    this.send(answer);
    const news = await this.next();
    if (news === undefined)
      throw new Error(`it exited after ${JSON.stringify(answer)}: ${await this.exited}`);
    return news;
  }

  /** The name that it was told. */
  get agent() {
    return /Your agent name is ([\w-]+)\./.exec(this.context)?.[1];
  }

  ours(tool, input) {
    return this.call(this.program.ours(tool, { agent: this.agent, ...input }));
  }

  shell(line) {
    return this.call(this.program.shell(line));
  }

  read(path) {
    return this.call(this.program.read(path));
  }

  /** Some programs replace only a file that was read. */
  async write(path, content) {
    await this.read(path);
    return this.call(this.program.write(path, content));
  }

  /** Gives what it is told if it may not stop yet. */
  stop() {
    this.send({ say: 'Done.' });
    return this.next();
  }
}

function deferred() {
  const parts = {};
  return Object.assign(parts, { promise: new Promise((resolve) => Object.assign(parts, { resolve })) });
}

/** Starts a program with a scratch home, a dummy key and no other environment. Gives its model at the first request. */
export async function startRun(
  name,
  p,
  { cwd = p.root, env, flags = [], onPath = true, mode, home = project({}, scratch()) } = {},
) {
  const program = PROGRAMS[name];
  const PATH = [home.path('bin'), dirname(process.execPath), '/usr/bin', '/bin'].join(':');
  // Codex runs its commands in a login shell.
  home.write('.profile', `PATH=${PATH}\n`);
  home.write('bin/.keep', '');
  if (onPath && !home.exists('bin/hermes-state')) symlinkSync(BIN, home.path('bin/hermes-state'));

  const server = createServer(async (request, response) => {
    const sent = await text(request);
    const body = JSON.parse(sent || '{}');
    response.setHeader('content-type', 'text/event-stream');
    if (program.wire.isTurn(request.url, body)) (sent.includes(MAIN) ? main : sub).receive(body, response);
    else response.end(program.wire.stream({ say: 'A title' }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const start = program.start({ url, home, trusted: p.root, prompt: MAIN, mode });
  const child = spawn(join(CHECKOUT, 'test/harnesses/node_modules/.bin', name), [...start.args, ...flags], {
    cwd,
    env: { HOME: home.root, TMPDIR: scratch(), PATH, PWD: cwd, ...start.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  const exited = Promise.all([text(child.stdout), text(child.stderr)]).then((both) => both.join(''));
  const [main, sub] = [new Model(program, exited), new Model(program, exited)];
  onTestFinished(async () => {
    if (child.exitCode === null) process.kill(-child.pid, 'SIGKILL');
    server.close().closeAllConnections();
    await exited;
  });

  /** Starts a subagent, and gives its model. */
  main.spawn = async (type, more) => {
    const call = program.spawn(SUB, type);
    main.send(more ? { ...call, input: { ...call.input, ...more } } : call);
    if ((await sub.next()) === undefined) throw new Error(`no subagent started: ${await exited}`);
    return sub;
  };
  if ((await main.next()) === undefined) throw new Error(`${name} asked nothing: ${await exited}`);
  return Object.assign(main, { home });
}
