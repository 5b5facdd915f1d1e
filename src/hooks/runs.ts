// What the hooks remember of a harness's session or subagent. Losing it makes them say a thing again, or give a name anew.

import { dirname, join } from 'node:path';
import { append, createBlank, keepNewest, makeFolder, remove } from '../fs/plain.js';
import { cachedBytes, statOf, textOf } from '../fs/read.js';
import { quietly } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { prepareRun } from '../project/locks.js';
import type { Project } from '../project/project.js';

const RUN_FORMAT = 1;
const MAX_RUNS = 500;
/** Milliseconds after which a subagent that never stopped is taken for dead. */
const MAX_HOLD = 3_600_000;

interface Line {
  /** The agent name that the run has taken. */
  name?: string;
  /** Its type, and the agent that this makes it, if any. */
  type?: string;
  agent?: string;
  /** Digests of what it has been told. */
  told?: string[];
}

/** Its file is only added to, since the hooks of one run may overlap. */
export class Run {
  private readonly file: string;

  constructor(
    private readonly project: Project,
    readonly id: string,
  ) {
    this.file = join(project.sharedRun, 'runs', digest(id));
  }

  private lines(): Line[] {
    const lines = (statOf(this.file) && cachedBytes(this.file)?.toString().split('\n')) || [];
    return lines.map((line) => quietly(() => JSON.parse(line))).filter((line) => line?.format === RUN_FORMAT);
  }

  private add(line: Line): void {
    quietly(() => {
      prepareRun(this.project);
      makeFolder(dirname(this.file));
      append(this.file, `${JSON.stringify({ format: RUN_FORMAT, ...line })}\n`);
      keepNewest(dirname(this.file), MAX_RUNS);
    });
  }

  /** The names that it has taken, the last one first. */
  get names(): string[] {
    return this.lines()
      .flatMap(({ name }) => name ?? [])
      .reverse();
  }

  takeName(name: string): void {
    this.add({ name });
  }

  /** The agent that its type makes it. That is decided once, so that it does not change in mid-run. */
  agentOfType(type: string, decide: () => string | undefined): string | undefined {
    const known = this.lines().find((line) => line.type === type);
    const agent = known ? known.agent : decide();
    if (!known) this.add({ type, agent });
    return agent;
  }

  private holdFile(name: string): string {
    return join(dirname(this.file), `name-${digest(name)}`);
  }

  /** Keeps other subagents from an agent's name. False if one of them has it. */
  hold(name: string): boolean {
    const file = this.holdFile(name);
    const holder = quietly(() => {
      prepareRun(this.project);
      if (Date.now() - (statOf(file)?.mtimeMs ?? Date.now()) > MAX_HOLD) remove(file);
      if (createBlank(file)) append(file, this.id);
      return textOf(file);
    });
    return holder === this.id;
  }

  release(names: string[]): void {
    for (const file of names.map((name) => this.holdFile(name)))
      quietly(() => textOf(file) === this.id && remove(file));
  }

  /** Gives the matters that the run has not been told of. From now on it has been. */
  untold<T>(matters: T[], keyOf: (matter: T) => string = String): T[] {
    const told = new Set(this.lines().flatMap(({ told = [] }) => told));
    const fresh = matters.filter((matter) => !told.has(digest(keyOf(matter))));
    if (fresh.length) this.add({ told: fresh.map((matter) => digest(keyOf(matter))) });
    return fresh;
  }
}
