// The three model APIs, as far as the programs need them. An answer is `{ say }` or `{ tool, input }`.

let calls = 0;
const events = (list) => list.map((one) => `event: ${one.type}\ndata: ${JSON.stringify(one)}\n\n`).join('');

export const anthropic = {
  isTurn: (url, body) => /\/messages(\?|$)/.test(url) && body.tools?.length > 0,
  messages: (body) => body.messages,
  stream({ say, tool, input }) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = {
      id: `msg_${++calls}`,
      type: 'message',
      role: 'assistant',
      model: 'mock',
      content: [],
      usage,
    };
    const [block, delta] = tool
      ? [
          { type: 'tool_use', id: `toolu_${calls}`, name: tool, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(input) },
        ]
      : [
          { type: 'text', text: '' },
          { type: 'text_delta', text: say },
        ];
    return events([
      { type: 'message_start', message },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: tool ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ]);
  },
};

export const responses = {
  isTurn: (url) => url.endsWith('/responses'),
  messages: (body) => body.input,
  stream({ say, tool, namespace, input }) {
    const call = { call_id: `call_${++calls}`, name: tool, namespace };
    const item = !tool
      ? { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: say }] }
      : typeof input === 'string'
        ? { type: 'custom_tool_call', ...call, input }
        : { type: 'function_call', ...call, arguments: JSON.stringify(input) };
    const response = { id: `resp_${calls}` };
    return events([
      { type: 'response.created', response },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response },
    ]);
  },
};

export const gemini = {
  isTurn: (url) => url.includes(':streamGenerateContent'),
  messages: (body) => body.contents,
  stream({ say, tool, input }) {
    const parts = [tool ? { functionCall: { name: tool, args: input } } : { text: say }];
    const candidates = [{ content: { role: 'model', parts }, finishReason: 'STOP' }];
    return `data: ${JSON.stringify({ candidates })}\n\n`;
  },
};
