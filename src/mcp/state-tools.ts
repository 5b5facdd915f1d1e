import * as z from 'zod';
import { HermesError } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { toJson } from '../model/plain.js';
import { brief, some } from '../model/text.js';
import type { Value } from '../model/value.js';
import { childrenOf, isScalar } from '../model/value.js';
import type { WriteResult } from '../write/fields.js';
import type { Input } from '../write/operations.js';
import { word } from '../write/operations.js';
import { brokenNotes, fitting, MAX_ANSWER, READ_ONLY, required, type Toolbox } from './toolbox.js';

const PATH = 'A field path: a.b, a["b.c"], or tasks[id=2].status';

/** A value that is too large, as a list of its parts or a page of its items. */
function bounded(value: Value, path: string, offset: number): [unknown, ...string[]] {
  if (offset === 0 && toJson(value).length <= MAX_ANSWER) return [value];
  if (isScalar(value)) {
    const page = String(value).slice(offset, offset + MAX_ANSWER / 2);
    return [
      page,
      `Characters ${offset} to ${offset + page.length} of ${String(value).length}. Call again with a higher offset.`,
    ];
  }
  const clipped = (item: Value): Value => (toJson(item).length > 2000 ? brief(item, 2000) : item);
  const parts = Array.isArray(value)
    ? value.slice(offset).map(clipped)
    : childrenOf(value)
        .slice(offset)
        .map(([step, child]) => {
          const name = formatPath([step]);
          return {
            path: path && !name.startsWith('[') ? `${path}.${name}` : path + name,
            preview: brief(child, 60),
          };
        });
  const [shown] = fitting<unknown>(parts, '');
  const next = shown.length < parts.length ? `, or with offset ${offset + shown.length} for more` : '';
  return [
    shown,
    `Too large to show whole: this is ${shown.length} of its ${offset + parts.length} parts. Call again with a narrower path${next}.`,
  ];
}

function written(
  { agent, file, version, warnings, broken, rescued, copied }: WriteResult,
  value?: Value,
): [unknown, ...string[]] {
  const saved = rescued.map(
    (one) => `Someone had edited ${one.file}; their version is saved as ${one.savedAs}.`,
  );
  const copies = `These repeat other agents' values, and do not override newer ones: ${some(copied, 20)}. If you mean one as your own, set it in a call by itself.`;
  return [
    { agent, file, version, value },
    ...(copied.length ? [copies] : []),
    ...warnings,
    ...saved,
    ...brokenNotes(broken),
  ];
}

export function addStateTools(tools: Toolbox): void {
  const token = z.int().optional().describe('Only if you hold a lease on your state file: its token');
  tools.add('state_get', {
    description:
      "Read the live state, merged from all agents' files. Do this before you start work. Give a path to read one field.",
    input: {
      path: z.string().optional().describe(`${PATH}. Leave it out for everything`),
      agent: z
        .string()
        .optional()
        .describe("Read only this agent's own values. Leave it out for the merged state"),
      offset: z.int().min(0).optional().describe('Where to go on in an answer that was too large'),
    },
    annotations: READ_ONLY,
    run: async (state, { path, agent, offset = 0 }) => {
      const { value, broken } = await state.get(path || undefined, { agent });
      if (value === undefined)
        throw new HermesError(
          'refused',
          `there is no field ${path || 'at all'}`,
          'take it as not set yet, or call state_get with a shorter path',
        );
      return [...bounded(value, path ?? '', offset), ...brokenNotes(broken)];
    },
  });
  tools.add('state_set', {
    description:
      'Record fields in your own state file, all or nothing. Send only the fields that you changed, never the whole state that you read: what you send becomes the newest value for all agents.',
    input: {
      agent: tools.agentInput,
      fields: z.unknown().meta({ type: 'object', description: `A map from field path to value. ${PATH}` }),
      token,
    },
    annotations: { destructiveHint: true, idempotentHint: false },
    run: async (state, { agent, fields, token }) => {
      // Checked here, since zod's record would drop a key named __proto__.
      if (typeof fields !== 'object' || fields === null || Array.isArray(fields)) {
        throw new HermesError('input', '"fields" is not a map', 'send it as {"a.b": 1}');
      }
      // A model may send back all that it read. One plain value alone is surely meant.
      const mayHoldCopies = Object.values(fields).some(
        (value, i) => i > 0 || (typeof value === 'object' && value !== null),
      );
      return written(
        await state.set(tools.agent(agent), fields as Record<string, Input>, { token, mayHoldCopies }),
      );
    },
  });
  tools.add('state_edit', {
    description:
      'Change one of your own fields in place: append an item to a list, add to a number, or withdraw your value.',
    input: {
      agent: tools.agentInput,
      action: z.enum(['append', 'incr', 'unset']),
      path: z.string().describe(PATH),
      value: z.unknown().optional().describe('For append, the item. For incr, the amount (default 1)'),
      token,
    },
    annotations: { destructiveHint: true, idempotentHint: false },
    run: async (state, { agent: named, action, path, value, token }) => {
      const [agent, input] = [tools.agent(named), value as Input | undefined];
      if (action === 'unset') return written(await state.unset(agent, [path], { token }));
      if (action === 'append')
        return written(await state.append(agent, path, required(input, 'value', action), { token }));
      const result = await state.incr(agent, path, typeof input === 'string' ? word(input) : (input ?? 1), {
        token,
      });
      return written(result, result.value);
    },
  });
  tools.add('state_conflicts', {
    description:
      'List the fields on which agents disagree: the winning value, the losing ones, and when each was written. To end one, a loser withdraws its value with state_edit.',
    input: { path: z.string().optional().describe('Only fields whose path starts with this') },
    annotations: READ_ONLY,
    run: async (state, { path = '' }) => {
      const { value, broken } = await state.conflicts();
      const clip = <T extends { value: Value }>(side: T): T =>
        toJson(side.value).length > 500 ? { ...side, value: brief(side.value, 500) } : side;
      const conflicts = value
        .filter((conflict) => conflict.path.startsWith(path))
        .map((one) => ({
          ...one,
          winner: clip(one.winner),
          losers: one.losers.slice(0, 10).map(clip),
          more_losers: one.losers.length > 10 ? one.losers.length - 10 : undefined,
        }));
      return [...fitting(conflicts, 'Call again with a path to narrow them.'), ...brokenNotes(broken)];
    },
  });
}
