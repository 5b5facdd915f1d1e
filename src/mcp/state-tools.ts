import * as z from 'zod';
import { type HermesState, type Input, type WriteResult, word } from '../index.js';
import { badInput, describeProblem, HermesError } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { toJson } from '../model/plain.js';
import { brief, some } from '../model/text.js';
import { childrenOf, isScalar, type Value } from '../model/value.js';
import { toldToWriter } from '../render/advice.js';
import {
  brokenNotes,
  fitting,
  listed,
  MAX_ANSWER,
  Prose,
  READ_ONLY,
  type Reply,
  required,
  TOKEN,
  type Toolbox,
} from './toolbox.js';

function clipped(value: Value | undefined, length = 500): Value | undefined {
  return value && toJson(value).length > length ? brief(value, length) : value;
}

function isMap(value: unknown): value is Record<string, Input> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isWhole(value: Value, offset: number): boolean {
  return offset === 0 && Buffer.byteLength(toJson(value)) <= MAX_ANSWER;
}

/** A map as it is, and any other value after its path. No wrapper, which a model might send back. */
function shownAt(path: string, value: unknown): Reply[0] {
  return value instanceof Map ? value : new Prose(`${path || 'state'} = ${toJson(value)}`);
}

/** A value that is too large, as a list of its parts or a page of its items. */
function bounded(value: Value, path: string, offset: number): [unknown, ...string[]] {
  if (isWhole(value, offset)) return [value];
  if (isScalar(value)) {
    const page = String(value).slice(offset, offset + MAX_ANSWER / 2);
    return [
      page,
      `Characters ${offset} to ${offset + page.length} of ${String(value).length}. Call again with a higher offset.`,
    ];
  }

  const parts = Array.isArray(value)
    ? value.slice(offset).map((item) => clipped(item, 2000))
    : childrenOf(value)
        .slice(offset)
        .map(([step, child]) => {
          const name = formatPath([step]);
          return {
            path: path && !name.startsWith('[') ? `${path}.${name}` : path + name,
            preview: brief(child, 60),
          };
        });
  const shown = fitting<unknown>(parts);
  const next = shown.length < parts.length ? `, or with offset ${offset + shown.length} for more` : '';
  return [
    shown,
    `Too large to show whole: this is ${shown.length} of its ${offset + parts.length} parts${Array.isArray(value) ? '' : ', as previews'}. Call again with a narrower path${next}.`,
  ];
}

function written(
  { agent, file, warnings, broken, rescued, copied, conflicts, revealed, presumed, replaced }: WriteResult,
  value?: Value,
): Reply {
  const saved = rescued.map(
    (one) => `Someone had edited ${one.file}; their version is saved as ${one.savedAs}.`,
  );
  const copies = `Taken for values that were read, and not written: ${some(copied, 20)}. To write one, set it in a call by itself, with no base.`;
  return [
    { agent, file, value },
    ...(copied.length ? [copies] : []),
    ...conflicts.slice(0, 20).map((conflict) => `${toldToWriter(conflict, agent)}.`),
    ...revealed.slice(0, 20),
    ...presumed.slice(0, 20),
    ...replaced.slice(0, 20),
    ...(replaced.length > 20
      ? [`And ${replaced.length - 20} more of other agents' values: see state_log.`]
      : []),
    ...warnings,
    ...saved,
    ...brokenNotes(broken),
  ];
}

/** Models send JSON as a string. Where a map or a list stands, or is to stand by `missing`, that is surely not meant as text. */
async function refuseJsonText(
  state: HermesState<true>,
  path: string,
  value: unknown,
  missing: Value = null,
): Promise<void> {
  if (typeof value !== 'string' || !/^\s*(\{\s*"|\[\s*[{"\]]).*[\]}]?\s*$/s.test(value)) return;
  const { value: there = missing } = await state.get(path, { versioned: false });
  if (!isScalar(there))
    throw badInput(
      `the value for ${path} is JSON inside a string`,
      'send the map or list itself, without quotes around it',
    );
}

export function addStateTools(tools: Toolbox): void {
  tools.add('state_brief', {
    description: 'Start here, unless you have your brief: what needs your attention, and what has changed.',
    input: {
      agent: tools.agentInput,
      budget: z.int().max(MAX_ANSWER).optional(),
    },
    annotations: READ_ONLY,
    run: async (state, { agent, budget }) => [
      new Prose((await state.brief(tools.agent(agent), { budget })).text),
    ],
  });
  tools.add('state_get', {
    description:
      'Read the shared state or one field, with its version. Name yourself, so that changing it is no conflict.',
    input: {
      path: z.string().optional().describe('a.b, a["b.c"] or tasks[id=2].status'),
      agent: z.string().optional(),
      only: z.string().optional().describe("One agent's own file"),
      offset: z.int().min(0).optional(),
    },
    annotations: READ_ONLY,
    run: async (state, { path, agent, only, offset = 0 }) => {
      const shown = (value: Value): boolean => isWhole(value, offset);
      const reading = { agent: only || undefined, as: tools.agentIfNamed(agent), shown };
      const { value, version, hint, broken, warnings = [] } = await state.get(path || undefined, reading);
      if (value === undefined)
        throw new HermesError(
          'refused',
          `there is no field ${path || 'at all'}`,
          hint ?? 'take it as not set yet, or call state_get with a shorter path',
        );
      const [part, ...notes] = bounded(value, path ?? '', offset);
      return [
        shownAt(path ?? '', part),
        ...notes,
        ...(version ? [toJson({ version })] : []),
        ...brokenNotes(broken),
        ...warnings.slice(0, 10).map(describeProblem),
      ];
    },
  });
  tools.add('state_set', {
    description:
      'Set shared fields. Send only what you changed. A plain list replaces the old one; a map or a list with ids removes nothing.',
    input: {
      agent: tools.agentInput,
      fields: z.unknown().meta({ type: 'object', description: 'As in {"tasks[id=2].status": "done"}' }),
      base: z.string().optional().describe('The version that you read, if you send back more'),
      if: z.unknown().optional().meta({
        type: 'object',
        description: 'Only if these fields have these values (null: unset). Use it to take a task',
      }),
      token: TOKEN,
    },
    annotations: { destructiveHint: true, idempotentHint: false },
    run: async (state, { agent, fields, base, token, if: conditions }, signal) => {
      // Checked here, since zod's record would drop a key named __proto__.
      if (!isMap(fields)) throw badInput('"fields" is not a map', 'send it as {"a.b": 1}');
      if (conditions !== undefined && !isMap(conditions))
        throw badInput('"if" is not a map', 'send it as {"tasks[id=2].owner": null}');
      for (const [path, value] of Object.entries(fields)) await refuseJsonText(state, path, value);
      // A model may send back all that it read. One plain value or list alone is surely meant.
      const isPlain = (value: unknown): boolean => [value].flat().every((part) => !isMap(part));
      const mayHoldCopies =
        conditions === undefined && Object.values(fields).some((value, i) => i > 0 || !isPlain(value));
      return written(
        await state.set(tools.agent(agent), fields, {
          token,
          base,
          mayHoldCopies,
          overlay: true,
          signal,
          if: conditions,
        }),
      );
    },
  });
  tools.add('state_edit', {
    description:
      'append: add value to a list. incr: add it to a number. unset: withdraw your own field. unset_all: remove a field or item for all. keep: end a conflict for the agent named in value.',
    input: {
      agent: tools.agentInput,
      action: z.enum(['append', 'incr', 'unset', 'unset_all', 'keep']),
      path: z.string(),
      value: z.unknown().optional(),
      token: TOKEN,
    },
    annotations: { destructiveHint: true, idempotentHint: false },
    run: async (state, { agent: named, action, path, value, token }, signal) => {
      const [agent, input] = [tools.agent(named), value as Input | undefined];
      if (action === 'keep')
        return [await state.resolve({ path, keep: typeof value === 'string' ? value : agent })];
      if (action === 'append') await refuseJsonText(state, path, value, []);
      if (action.startsWith('unset') && value !== undefined && value !== null)
        throw badInput(
          `${action} takes no value, and would remove all of ${path}, so nothing was written`,
          'name an item in the path, as in tasks[id=2]; or give state_set the list without it, with its base',
        );
      if (action.startsWith('unset'))
        return written(await state.unset(agent, [path], { token, signal, all: action === 'unset_all' }));
      if (action === 'append')
        return written(await state.append(agent, path, required(input, 'value', action), { token, signal }));
      const result = await state.incr(agent, path, typeof input === 'string' ? word(input) : (input ?? 1), {
        token,
        signal,
      });
      return written(result, result.value);
    },
  });
  tools.add('state_log', {
    description: 'Who changed what, newest first.',
    input: {
      path: z.string().optional(),
      by: z.string().optional(),
      since: z.string().optional().describe('A time, or 2h'),
      until: z.string().optional(),
    },
    annotations: READ_ONLY,
    run: async (state, { by, path, since, until }) => {
      const { value, broken } = await state.log({ since, until, path: path || undefined, agent: by });

      const changes = value
        .slice(-500)
        .reverse()
        .map((change) => ({
          ...change,
          from: clipped(change.from),
          to: clipped(change.to),
          added: clipped(change.added),
          removed: clipped(change.removed),
        }));
      return [
        ...listed(
          'changes',
          changes,
          `There are ${value.length} in all. Call again with a path, or with until.`,
        ),
        ...brokenNotes(broken),
      ];
    },
  });
  tools.add('state_conflicts', {
    description: 'The fields on which agents disagree. End one with state_edit.',
    input: { path: z.string().optional() },
    annotations: READ_ONLY,
    run: async (state, { path }) => {
      const { value, broken } = await state.conflicts({ path: path || undefined });
      const clip = (side: { value: Value }): object => ({ ...side, value: clipped(side.value) });
      const conflicts = value.map((one) => ({
        ...one,
        winner: clip(one.winner),
        losers: one.losers.slice(0, 10).map(clip),
        more_losers: one.losers.length > 10 ? one.losers.length - 10 : undefined,
      }));
      return [
        ...listed('conflicts', conflicts, 'Call again with a path to narrow them.'),
        ...brokenNotes(broken),
      ];
    },
  });
}
