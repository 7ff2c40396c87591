// What a peer adds up from each operation's reply.
export default {
  quote: (quote) => quote.id + quote.bars.length,
  facts: (reply) => reply.facts["us-gaap"].AccountsPayableCurrent.units.USD.reduce((sum, { val }) => sum + val, 0),
};
