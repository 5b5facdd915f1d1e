// What a field write can ask while it works out its edit.

import { knownAgent, type SourceFile } from '../history/agent.js';
import type { Snapshot } from '../history/snapshot.js';
import { isShown, othersAt, standingValue } from '../infer/evidence.js';
import type { Intent } from '../model/command.js';
import { refuseKind, setField, unsetField } from '../model/edit.js';
import { badInput } from '../model/errors.js';
import type { Note } from '../model/note.js';
import { formatPath, isAt, itemPath, overlap } from '../model/path.js';
import { isCopy } from '../model/stamp.js';
import { some } from '../model/text.js';
import { reachedPath, valueAt } from '../model/tree.js';
import { clone, type Fields, isScalar, itemOf, type Path, same, type Value } from '../model/value.js';
import type { Project } from '../project/project.js';
import { agentTest } from '../project/state-file.js';
import { refuseIncomplete } from '../query/current.js';
import { goesById, lookalikeIds, plainListOn, refuseOtherKey } from '../query/item-paths.js';
import type { Scan } from '../record/scan.js';
import { fieldsIn, isContentStep, isInFull, partsLacking } from '../union/fields.js';
import { entryAt, isByAgent, perAgentPaths, perAgentRecord, shownPath } from '../union/per-agent.js';
import { Knowledge } from '../union/ranking.js';
import { hiddenBy, removalsIn } from '../union/removals.js';
import { behaviourOf } from '../union/rule-table.js';
import type { Rules } from '../union/rules.js';
import type { View } from '../union/view.js';

/** What an edit did to the fields that it was given, which it changes in place or replaces. */
export interface Edited extends Intent {
  fields?: Fields;
  /** Comment lines for the end of the file. */
  comments?: string[];
}

export interface Operation {
  /** Whether it adds to the merged value, which must then not change until it is written. */
  buildsOnMerged?(rules: Rules): boolean;
  /** Whether it builds on merged values, and may take too long for others to wait. It is then tried out of turn, and checked in turn. */
  isSlow?: boolean;
  /** Whether it can do without changing the file, which may then be Markdown. */
  historyOnly?: boolean;
  edit(fields: Fields, context: EditContext): Edited | Promise<Edited>;
  onRecorded?(snapshot: Snapshot): void;
}

/** Refuses a key where the merged state has the agent's own scalar, or a list: `tasks.T1` for `tasks[id=T1]`, or `queue.0`. */
export function refuseKeyOnNonMap(agent: string, merged: View, path: Path): void {
  const list = reachedPath(merged.ofKey(path[0] as string).whole.root.value, path);
  const [held, key] = [merged.valueAt(list), path[list.length]];
  if (held === undefined || held === null || typeof key !== 'string') return;
  if (isScalar(held) && isShown({ agent, merged }, list)) refuseKind(list, held, 'a map');
  if (!Array.isArray(held) || held[0] === undefined) return;
  const by = itemOf(held[0])?.by;
  // Under `union`, a map is one more item.
  if (!by && merged.rules.governing(list).rule === 'union') return;
  throw badInput(
    `${formatPath(list)} is a list, so this would replace it with a map`,
    by
      ? `write ${formatPath([...list, { by, id: key }, ...path.slice(list.length + 1)])}`
      : 'set the whole list, or append to it',
  );
}

export class EditContext {
  readonly agent: string;
  readonly rules: Rules;
  readonly warnings: string[] = [];
  /** The merged lists that the edit has taken into its fields. */
  private readonly lists = new Set<string>();
  private readonly isAgent: (name: string) => boolean;

  constructor(
    readonly project: Project,
    readonly source: SourceFile,
    /** Reads all agents, once. */
    readonly scan: () => Promise<Scan>,
  ) {
    const { agent } = source;
    this.agent = agent;
    const isOther = agentTest(project);
    this.rules = project.rules;
    this.isAgent = (name) => name === agent || isOther(name);
  }

  async merged(): Promise<View> {
    const { agents, recorder } = await this.scan();
    refuseIncomplete(this.project, agents, 'so the merged value is not known');
    return recorder.merged;
  }

  async notesAt(path: Path): Promise<Note[]> {
    const { agents } = await this.scan();
    const notes = agents.find(({ name }) => name === this.agent)?.heads[0]?.notes;
    return [...(notes?.values() ?? [])].filter((note) => note.kind !== 'removed' && overlap(note.path, path));
  }

  /** The agent's own value at a path, though its file may lack it. */
  async ownValueAt(path: Path): Promise<Value | undefined> {
    const { agents } = await this.scan();
    return valueAt(agents.find(({ name }) => name === this.agent)?.heads[0]?.value, path);
  }

  /** Where the agent's file is out of date: what it has said since an old state that it saved, and what others have knowingly made of its values, or have removed for all. */
  async newerValues(fields: Fields): Promise<[Path, Value | undefined][]> {
    const { agent, rules } = this;
    const {
      agents,
      recorder: { merged },
    } = await this.scan();
    const [head] = knownAgent(agents, agent).heads;
    const removed = (head ? removalsIn(merged.states).flatMap((note) => hiddenBy(rules, note, head)) : [])
      .filter((path) => valueAt(fields, path) !== undefined && !standingValue({ merged, agent }, path))
      .map((path): [Path, undefined] => [path, undefined]);
    const changed = fieldsIn(rules, head?.value).flatMap(({ path, rule }): [Path, Value][] => {
      const [saved, own] = [valueAt(fields, path), standingValue({ merged, agent }, path)];
      // Under `sum`, the file may hold a total.
      if (!own || isCopy(own.stamp) || (rule === 'sum' && saved !== undefined)) return [];
      const others = behaviourOf(rule).picksOne ? othersAt({ merged, agent }, path) : [];
      const isContinued =
        others.length > 0 &&
        (isShown({ merged, agent }, path) || new Knowledge(others).firmness(own) === 'proven');
      const now = isContinued ? merged.valueAt(path) : others.length ? undefined : own.value;
      return now === undefined || same(saved, now) ? [] : [[path, now]];
    });
    return [...changed, ...removed];
  }

  /** What is laid over a map or a list removes nothing. If it is all of that but for a few parts, its writer may have meant to. */
  async partsKept(path: Path, given: Value): Promise<string[]> {
    const now = (await this.merged()).valueAt(this.mergedPath(path));
    const kept = isInFull(now, given, path) ? partsLacking(this.rules, now, given, path) : [];
    const names = kept.flatMap((part) =>
      part.length === path.length + 1 && !isContentStep(part.at(-1)) ? formatPath(part) : [],
    );
    return names.length
      ? [`this does not remove ${some(names, 3)}. If you meant that, unset it for all`]
      : [];
  }

  /** Before a field is set: refuses `tasks.T1` for `tasks[id=T1]`, and `v1.2` for `["v1.2"]`. */
  async refuseKeyForItem(fields: Fields, path: Path): Promise<void> {
    const depth = path.findIndex(
      (step, i) => typeof step === 'object' || valueAt(fields, path.slice(0, i + 1)) === undefined,
    );
    if (depth < 0 || depth === path.length - 1 || typeof path[depth] === 'object') return;
    const { merged } = (await this.scan()).recorder;
    for (let end = depth + 2; end <= path.length && typeof path[end - 1] === 'string'; end++) {
      const dotted = [...path.slice(0, depth), path.slice(depth, end).join('.')];
      if (merged.valueAt(dotted) !== undefined && merged.valueAt(path.slice(0, depth + 1)) === undefined)
        throw badInput(
          `${formatPath(path)} cuts the key ${dotted.at(-1)} at its dots`,
          `write ${formatPath([...dotted, ...path.slice(end)])}`,
        );
    }
    refuseKeyOnNonMap(this.agent, merged, path);
  }

  /**
   * Before a field of a list item is set. If the list's items have no ids, the list is one field: this then
   * gives its path, and puts the merged list into `fields`.
   */
  async checkItems(fields: Fields, path: Path): Promise<Path | undefined> {
    if (path.every((step) => typeof step === 'string') || perAgentRecord(this.rules, path)) return undefined;
    const { merged } = (await this.scan()).recorder;
    const isNew = valueAt(fields, itemPath(path)) === undefined;
    if (isNew) this.warnings.push(...lookalikeIds(merged, path));
    if (goesById(this.rules, path)) return undefined;
    refuseOtherKey(merged, path);
    const list = plainListOn(merged, path);
    if (list && !this.lists.has(formatPath(list)))
      setField(fields, list, clone(merged.valueAt(list) as Value));
    if (list) this.lists.add(formatPath(list));
    return list;
  }

  /** An agent can give a new id only to an item that is its alone. Other agents' parts would stay under the old one. */
  async refuseRenaming(fields: Fields, item: Path): Promise<void> {
    const merged = await this.merged();
    const isShared =
      !perAgentRecord(this.rules, item) &&
      othersAt({ merged, agent: this.agent }, item).some(({ value }) => value instanceof Map) &&
      !merged
        .part([item])
        .whole.conflicts.some(({ path, reason }) => reason === 'duplicate' && isAt(path, item));
    if (isShared || valueAt(fields, item) === undefined)
      throw badInput(
        `${formatPath(item)} is not this agent's alone, so it cannot get another id`,
        'append a new item, and unset the old one for all',
      );
  }

  private refuseEntry(path: Path): never {
    throw badInput(
      `${formatPath(path)} is another agent's entry, since ${formatPath(path.slice(0, -1))} has the rule per_agent`,
      `write your own, ${formatPath([...path.slice(0, -1), this.agent])}, or use a field that is shared`,
    );
  }

  /** Turns a saved map by agent at `path` into the agent's own entry. */
  private keepOwnEntry(fields: Fields, path: Path): void {
    const saved = valueAt(fields, path);
    if (!isByAgent(saved, this.isAgent)) return;
    if (saved.has(this.agent)) setField(fields, path, saved.get(this.agent) as Value);
    else unsetField(fields, path);
  }

  keepOwnEntries(fields: Fields): void {
    for (const path of perAgentPaths(this.rules, fields)) this.keepOwnEntry(fields, path);
  }

  /** Where the merged state shows what the agent means by `path`: under `per_agent`, its own entry unless it names one. */
  mergedPath(path: Path): Path {
    return entryAt(this.rules, path, this.isAgent) ? path : shownPath(this.rules, this.agent, path);
  }

  /** Whether a path of the agent's file lies inside its entry. It refuses one that would make the entry read as a map by agent. */
  isInEntry(fields: Fields, path: Path): boolean {
    const record = perAgentRecord(this.rules, path);
    if (!record || path.length === record.length) return false;
    const [entry, key] = [valueAt(fields, record), path[record.length]];
    const keys = [key, ...(entry instanceof Map ? entry.keys() : [])];
    if (keys.every((one) => typeof one === 'string' && this.isAgent(one)))
      throw badInput(
        `${key} is an agent's name, so it cannot be the only key of ${formatPath([...record, this.agent])}`,
        'use another key, or set another field of that entry first',
      );
    return true;
  }

  /** Where the agent's file has a field that the merged state shows at `path`. */
  ownPath(fields: Fields, path: Path): Path {
    const record = perAgentRecord(this.rules, path);
    if (!record) return path;
    this.keepOwnEntry(fields, record);
    const [name, ...rest] = path.slice(record.length);
    if (name === this.agent) return [...record, ...rest];
    const isOwnKey = name === undefined || valueAt(fields, [...record, name]) !== undefined;
    return !isOwnKey && typeof name === 'string' && this.isAgent(name)
      ? this.refuseEntry([...record, name])
      : path;
  }

  /**
   * Takes other agents' entries out of a document that is about to be written over `fields`. One that was
   * changed is refused, unless the document may just be a stale copy.
   */
  async dropOthersEntries(fields: Fields, document: Fields, sent: boolean): Promise<void> {
    for (const path of perAgentPaths(this.rules, document)) {
      const saved = valueAt(document, path);
      this.keepOwnEntry(fields, path);
      if (!isByAgent(saved, this.isAgent)) continue;
      for (const [name, value] of saved) {
        const entry = [...path, name];
        if (name === this.agent || same((await this.merged()).valueAt(entry), value)) continue;
        const { past } = (await this.scan()).recorder;
        if (!sent || !fieldsIn(this.rules, value, path).every((field) => past.hasHeld(name, field)))
          this.refuseEntry(entry);
      }
      this.keepOwnEntry(document, path);
    }
  }
}
