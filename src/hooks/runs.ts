// What the hooks remember of a harness's session or subagent. Losing it makes them say a thing again, or give a name anew.

import { dirname, join } from 'node:path';
import { append, createBlank, keepNewest, makeFolder, remove, touch } from '../fs/plain.js';
import { cachedBytes, statOf, textOf } from '../fs/read.js';
import { quietly } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { prepareRun } from '../project/locks.js';
import type { Project } from '../project/project.js';

const RUN_FORMAT = 1;
const MAX_RUNS = 500;
/** Milliseconds after which a subagent that has made no call is taken for dead. */
const MAX_HOLD = 3_600_000;

interface Line {
  /** The agent name that the run has taken. */
  name?: string;
  /** The type that its name, or that it has none, was decided by. */
  type?: string;
  /** A name that it has lost to another subagent. */
  lost?: string;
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

  /** The names that it has, the last one first. */
  get names(): string[] {
    const names = new Set<string>();
    for (const { name, lost } of this.lines()) {
      if (name) names.add(name);
      if (lost) names.delete(lost);
    }
    return [...names].reverse();
  }

  takeName(name: string): void {
    this.add({ name });
  }

  loseName(lost: string): void {
    this.add({ lost });
  }

  /** Its type may give it a name. That is decided once, so that it does not change in mid-run. */
  nameByType(type: string, decide: () => string | undefined): void {
    if (!this.lines().some((line) => line.type === type)) this.add({ type, name: decide() });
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
      const id = textOf(file);
      if (id === this.id) touch(file);
      return id;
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
