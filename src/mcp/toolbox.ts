import type { CallToolResult, McpServer, ToolAnnotations } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { type HermesState, type OpenOptions, open } from '../index.js';
import { badInput, describeProblem, type HermesError, type Problem, placeOf } from '../model/errors.js';
import { toJson } from '../model/plain.js';

/** About 5,000 tokens. */
export const MAX_ANSWER = 20_000;
/** Below the minute after which clients give up on a call. */
const TIMEOUT = 20;

/** Gemini adds the first to every call, and models name themselves where nobody asks. */
const HARMLESS = ['wait_for_previous', 'agent'];

/** The answer, then any notes on it. Gemini refuses an answer that is JSON but no object, so there is no bare list. */
export type Reply = [
  answer: Prose | Map<string, unknown> | Record<string, unknown> | (object & { length?: never }),
  ...notes: string[],
];

export interface Tool<Shape extends z.ZodRawShape> {
  description: string;
  input: Shape;
  annotations: ToolAnnotations;
  run(state: HermesState<true>, input: z.infer<z.ZodObject<Shape>>, cancelled: AbortSignal): Promise<Reply>;
}

/** An answer that is text to read, and not JSON. */
export class Prose {
  constructor(readonly text: string) {}
}

export const READ_ONLY: ToolAnnotations = { readOnlyHint: true };

export function brokenNotes(broken: Problem[]): string[] {
  return broken.slice(0, 10).map((problem) => `${describeProblem(problem)}. Its last good values are used.`);
}

/** As many items as fit in an answer. */
export function fitting<T>(items: T[]): T[] {
  let left = MAX_ANSWER;
  return items.filter((item) => {
    left -= Buffer.byteLength(toJson(item)) + 1;
    return left > 0;
  });
}

/** A list under its name, and a note if not all of it fits. */
export function listed(name: string, items: unknown[], narrow: string): Reply {
  const shown = fitting(items);
  const notes = shown.length < items.length ? [`Showing ${shown.length} of ${items.length}. ${narrow}`] : [];
  return [{ [name]: shown }, ...notes];
}

/** A model is sent every tool's schema with every request, so this leaves out what tells it nothing. */
function withShortSchema(schema: z.ZodObject): Pick<z.ZodObject, '~standard'> {
  const standard = schema['~standard'];
  const input = (): Record<string, unknown> =>
    JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: 'input' })), (key, value) =>
      ['$schema', 'additionalProperties', 'minimum'].includes(key) || value === Number.MAX_SAFE_INTEGER
        ? undefined
        : value,
    );
  return { '~standard': { ...standard, jsonSchema: { ...standard.jsonSchema, input } } };
}

/** The library's hints name commands and flags; a model has tools and arguments. */
function inToolTerms(hint: string): string {
  return hint
    .replace(
      /; or --force to replace it unseen|; an operator can end it.*|, raise --timeout, or stop the holder|, or --patch FILE/,
      '',
    )
    .replace(/"claim (done|fail) KEY"/g, 'the claim tool, action "$1"')
    .replace('--if-version', 'if_version')
    .replace('--token', 'token');
}

function failure(error: unknown): CallToolResult {
  const { message, hint, kind, problems = [] } = error as Partial<HermesError>;
  const fallback = kind === 'input' ? 'correct the call, or mend the file named' : 'tell the operator';
  const details = problems.filter((problem) => !message?.startsWith(placeOf(problem))).slice(0, 10);
  const lines = [message, ...details.map(describeProblem), `Next: ${inToolTerms(hint ?? fallback)}.`];
  return { isError: true, content: [{ type: 'text', text: lines.join('\n').slice(0, MAX_ANSWER) }] };
}

export class Toolbox {
  /** The `agent` argument of a tool that acts. */
  readonly agentInput: z.ZodType<string | undefined>;
  private last: HermesState<true> | undefined;

  constructor(
    private readonly server: McpServer,
    private readonly place: OpenOptions<true>,
    private readonly fixedAgent: string | undefined,
  ) {
    this.agentInput = fixedAgent
      ? z.string().optional().describe('Leave it out')
      : z.string({ error: 'name yourself in "agent"' }).describe('Your name');
  }

  agent(named: string | undefined): string {
    const { fixedAgent } = this;
    if (fixedAgent && named !== undefined && named !== fixedAgent) {
      throw badInput(`this server acts only as ${fixedAgent}`, 'leave "agent" out');
    }
    const agent = fixedAgent ?? named;
    if (!agent) throw badInput('no agent is named', 'give your own name in "agent"');
    return agent;
  }

  agentIfNamed(named: string | undefined): string | undefined {
    return named || this.fixedAgent ? this.agent(named || undefined) : undefined;
  }

  /** Opened for each call, so that an edit of the config takes effect. */
  private opened(): HermesState<true> {
    const { timeout = TIMEOUT, root } = this.place;
    this.last = this.last?.reopened() ?? open({ ...this.place, timeout, cwd: root, confined: true });
    this.last.printing = true;
    return this.last;
  }

  add<Shape extends z.ZodRawShape>(
    name: string,
    { description, input, annotations, run }: Tool<Shape>,
  ): void {
    const inputSchema = withShortSchema(z.looseObject(input));
    const config = {
      description,
      inputSchema,
      annotations: { readOnlyHint: false, openWorldHint: false, ...annotations },
    };
    this.server.registerTool(name, config, async (args, context): Promise<CallToolResult> => {
      let state: HermesState<true> | undefined;
      try {
        const unknown = Object.keys(args).find((key) => !(key in input) && !HARMLESS.includes(key));
        if (unknown !== undefined)
          throw badInput(
            `${name} has no argument "${unknown}"`,
            `its arguments are ${Object.keys(input).join(', ')}`,
          );
        refuseRounded(args);
        state = this.opened();
        const [answer, ...notes] = await run(
          state,
          args as z.infer<z.ZodObject<Shape>>,
          context.mcpReq.signal,
        );
        return {
          content: [answer instanceof Prose ? answer.text : toJson(answer), ...notes].map((text) => ({
            type: 'text',
            text,
          })),
        };
      } catch (error) {
        return failure(error);
      } finally {
        await state?.close();
      }
    });
  }
}

/** A client, or our own JSON parser, may have rounded a long whole number, such as an id. */
function refuseRounded(data: unknown): void {
  if (typeof data === 'number' && Math.abs(data) > Number.MAX_SAFE_INTEGER && Math.abs(data) < 1e40)
    throw badInput(
      `a number of over 15 digits may have been rounded to ${BigInt(data)}, so nothing was done`,
      'send it as text, in quotes; or leave it out if it has not changed',
    );
  if (typeof data === 'object' && data !== null) Object.values(data).forEach(refuseRounded);
}

export function required<T>(value: T | undefined, name: string, action: string): T {
  if (value !== undefined) return value;
  throw badInput(`${action} needs "${name}"`, `call again with "${name}"`);
}

/** A lease's token, which models also send as text. */
export const TOKEN = z
  .preprocess((given) => (typeof given === 'string' && /^\d+$/.test(given) ? Number(given) : given), z.int())
  .optional();
