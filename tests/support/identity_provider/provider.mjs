// An independent OpenID Connect provider, as it comes. Its own form signs in any name.
import Provider from "oidc-provider";

const { PORT, REDIRECT_URI } = process.env;
const provider = new Provider(`http://127.0.0.1:${PORT}`, {
  clients: [{ client_id: "coxian", client_secret: "secret", redirect_uris: [REDIRECT_URI] }],
  claims: { openid: ["sub"], profile: ["preferred_username"], email: ["email"] },
  // The login "nurse#2" is the same name under another permanent id.
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, preferred_username: sub.split("#")[0] }),
  }),
});
provider.listen(PORT, "127.0.0.1", () => console.log("listening"));
