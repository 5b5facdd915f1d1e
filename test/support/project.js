import { execFileSync, spawn, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { open, toJson } from '../../src/index.ts';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(CHECKOUT, 'bin/hermes-state.cjs');
export const LIBRARY = join(CHECKOUT, 'dist/lib/index.js');
/** The built CLI, as the words of a command. */
export const CLI = [process.execPath, BIN];
export const STATE = '.hermes/STATE.md';

/** The environment of a process for which time passes 100 times as fast. */
export const HURRIED = {
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(`
    for (const [clock, read] of [[process, 'uptime'], [Date, 'now']]) {
      const now = clock[read].bind(clock);
      const start = now();
      clock[read] = () => start + (now() - start) * 100;
    }`)}`,
};

/** The environment of a process that is killed the moment that it has started its command, `sh`. */
export const KILLED_AT_START = {
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(`
    import { ChildProcess } from "node:child_process";
    const { spawn } = ChildProcess.prototype;
    ChildProcess.prototype.spawn = function (options) {
      spawn.call(this, options);
      if (options.file === "sh") process.kill(process.pid, "SIGKILL");
    }`)}`,
};

export const stateFile = (agent) => `.hermes/state/${agent}.yml`;

export function scratch() {
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'hermes-state-test-')));
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** A process in a group of its own, which ends with the test. */
export function start([program, ...args], { cwd, env, input } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, detached: true });
  const running = {
    pid: child.pid,
    stdout: '',
    stderr: '',
    kill: (signal) => child.kill(signal),
    stdin: child.stdin,
  };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      running[stream] += text;
    });
  }
  if (input !== undefined) child.stdin.end(input);
  running.exited = new Promise((done) => child.on('exit', done));
  running.done = new Promise((done) => {
    child.on('close', (code, signal) =>
      done({ code, signal, stdout: running.stdout, stderr: running.stderr }),
    );
  });
  running.signalGroup = (signal) => {
    try {
      process.kill(-child.pid, signal);
    } catch {
      // All of it has ended.
    }
  };
  onTestFinished(() => running.signalGroup('SIGKILL'));
  return running;
}

function emptyProject() {
  const root = scratch();
  fs.mkdirSync(join(root, '.hermes/state'), { recursive: true });
  return root;
}

const words = (line) => (Array.isArray(line) ? line : line.split(' '));

/**
 * One use of the library, in place of a command. Like a new process, it has an `open()` of its own and comes
 * some time after the last write: the cache trusts no file that changed in the last 20 ms, and a read within
 * 10 ms of an edit may count as before it.
 */
async function asCommand(options, work) {
  await sleep(25);
  const state = open(options);
  try {
    return await work(state);
  } finally {
    await state.close();
  }
}

/** Throws where `merge` and `conflicts` exit 2. */
function unbroken(answer) {
  if (answer.broken.length) throw new Error(`broken files: ${JSON.stringify(answer.broken)}`);
  return answer;
}

/** Throws where `get` exits 1. */
function present({ value }, path) {
  if (value === undefined) throw new Error(`there is no field ${path}`);
  return value;
}

/** A real folder made from a map of paths to texts, and ways to work in it. */
export function project(files = {}, root = emptyProject()) {
  const path = (file) => join(root, file);
  const self = {
    root,
    path,
    /** `mtime` makes it a file that was edited then and carried here. */
    write(file, text, mtime) {
      fs.mkdirSync(dirname(path(file)), { recursive: true });
      fs.writeFileSync(path(file), text);
      if (mtime) fs.utimesSync(path(file), new Date(mtime), new Date(mtime));
    },
    /** A direct edit, in a later tick of the file system's clock than whatever came before. */
    edit(agent, text, mtime) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 12);
      self.write(stateFile(agent), text, mtime);
    },
    /** A direct edit, and a merge. */
    async save(agent, text, mtime) {
      self.edit(agent, text, mtime);
      await self.merge();
    },
    read: (file) => fs.readFileSync(path(file), 'utf8'),
    exists: (file) => fs.existsSync(path(file)),
    remove: (file) => fs.rmSync(path(file), { recursive: true, force: true }),
    mode: (file) => fs.statSync(path(file)).mode & 0o777,
    /** Every file under a folder, with its text. */
    tree(folder = '.') {
      const entries = self.exists(folder)
        ? fs.readdirSync(path(folder), { recursive: true, withFileTypes: true })
        : [];
      const found = entries
        .filter((entry) => entry.isFile())
        .map((entry) => relative(root, join(entry.parentPath, entry.name)));
      return Object.fromEntries(
        found
          .filter((file) => !file.startsWith('.git/'))
          .sort()
          .map((file) => [file, self.read(file)]),
      );
    },
    /** Runs the built CLI. `under` is a command to run it through. */
    run(line, { env, input, cwd = '.', under = [] } = {}) {
      const [program, ...args] = [...under, ...CLI, ...words(line)];
      const options = {
        cwd: path(cwd),
        env: { ...process.env, ...env },
        input,
        encoding: 'utf8',
        maxBuffer: 2 ** 28,
      };
      const { status, signal, stdout, stderr } = spawnSync(program, args, options);
      return { code: status, signal, stdout, stderr };
    },
    /** Runs the CLI, which must succeed, and gives its stdout. */
    ok(line, options) {
      const { code, stdout, stderr } = self.run(line, options);
      if (code !== 0) throw new Error(`${words(line).join(' ')} exited ${code}: ${stderr}`);
      return stdout;
    },
    json: (line, options) => JSON.parse(self.ok(['--json', ...words(line)], options)),
    start: (line, { under = [], ...options } = {}) =>
      start([...under, ...CLI, ...words(line)], { cwd: root, ...options }),
    /** Runs a module that has `state`, the built library opened on this project. */
    script(code, options) {
      const source = `import { open } from ${JSON.stringify(LIBRARY)}; const state = open(); ${code}`;
      return start([...(options?.under ?? []), process.execPath, '--input-type=module', '-e', source], {
        cwd: root,
        ...options,
      });
    },
    /** Calls one method of the library, and gives its whole answer. The shorthands below fail where the CLI does. */
    call: (method, ...args) => asCommand({ root, cwd: root }, (state) => state[method](...args)),
    set: (...args) => self.call('set', ...args),
    unset: (...args) => self.call('unset', ...args),
    append: (...args) => self.call('append', ...args),
    incr: (...args) => self.call('incr', ...args),
    merge: async (options) => unbroken(await self.call('merge', options)),
    conflicts: async () => unbroken(await self.call('conflicts')).value,
    log: async (filter) => (await self.call('log', filter)).value,
    get: async (field, options) => present(await self.call('get', field, options), field),
    /** As JSON text, which shows a number's very digits. */
    getExact: (field) =>
      asCommand({ root, exact: true }, async (state) => toJson(present(await state.get(field), field))),
    /** The library, kept open as in a process that stays up. */
    open(options) {
      const state = open({ root, cwd: root, ...options });
      onTestFinished(() => state.close());
      return state;
    },
    git: (line, env) =>
      execFileSync('git', words(line), {
        cwd: root,
        env: { ...process.env, ...env },
        encoding: 'utf8',
        stdio: 'pipe',
      }),
    commit(date) {
      if (!self.exists('.git')) self.git('init -q -b main');
      self.git('add -A');
      self.git(
        'commit -q --allow-empty -m state',
        date && { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date },
      );
    },
    clone(...flags) {
      const folder = scratch();
      self.git(['clone', '-q', ...flags, `file://${root}`, folder]);
      return project({}, folder);
    },
  };
  fs.mkdirSync(root, { recursive: true });
  for (const [file, text] of Object.entries(files)) self.write(file, text);
  return self;
}

/** A project whose agents wrote these texts, in this order. */
export function agents(texts, config) {
  const made = project(config === undefined ? {} : { 'hermes.config.yaml': config });
  for (const [agent, text] of Object.entries(texts)) made.edit(agent, text);
  return made;
}

/** The same, with a merge after each. */
export async function merged(texts, config = '') {
  const made = project({ 'hermes.config.yaml': config });
  for (const [agent, text] of Object.entries(texts)) await made.save(agent, text);
  return made;
}

export const conflictLine = ({ path, reason, winner, losers }) =>
  `${path}: ${reason}, ${winner.agent} over ${losers.map(({ agent }) => agent)}`;

/** Each conflict as "path: reason, winner over losers". */
export const conflictsOf = async (p) => (await p.conflicts()).map(conflictLine);
