#include "secrets/cipher.h"

#include <unistd.h>

#include <openssl/evp.h>
#include <openssl/rand.h>

enum { NONCE_BYTES = 12, TAG_BYTES = 16, SCRYPT_COST = 1 << 13, SCRYPT_BLOCK_SIZE = 8 };

static void check_success(int status) {
    if (status != 1)
        g_error("libcrypto has failed to encrypt or to derive a key");
}

// Of processes that race, the first to link wins.
static void create_key_file(const char *path, const SealKey *key) {
    g_autofree char *directory = g_path_get_dirname(path), *draft = g_strdup_printf("%s.%d", path, getpid());
    if (g_mkdir_with_parents(directory, 0700) == 0 &&
        g_file_set_contents_full(draft, (const char *)key->bytes, sizeof key->bytes,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, NULL)) {
        G_GNUC_UNUSED int status = link(draft, path);
        unlink(draft);
    }
}

static bool read_key_file(const char *path, SealKey *key) {
    g_autofree char *content = NULL;
    size_t length;
    bool is_valid = g_file_get_contents(path, &content, &length, NULL) && length == sizeof key->bytes;
    if (is_valid)
        memcpy(key->bytes, content, length);
    return is_valid;
}

static Slice load_key(SealKey *key) {
    Slice bytes = {(const char *)key->bytes, sizeof key->bytes};
    if (key->is_loaded)
        return bytes;
    g_autofree char *path = g_build_filename(g_get_user_state_dir(), "ration", "seal.key", NULL);
    if (!read_key_file(path, key)) {
        check_success(RAND_priv_bytes(key->bytes, sizeof key->bytes));
        if (!key->is_ephemeral) {
            create_key_file(path, key);
            read_key_file(path, key);
        }
    }
    key->id = (int64_t)(hash_secret(bytes).low | 1);
    key->is_loaded = true;
    return bytes;
}

int64_t seal_key_get_id(SealKey *key) {
    load_key(key);
    return key->id;
}

typedef struct {
    Hash halves[2];
} Digest;

static Digest compute_hmac(Slice key, Slice first, Slice second) {
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)key.data, key.length);
    g_hmac_update(hmac, (const guchar *)first.data, (gssize)first.length);
    g_hmac_update(hmac, (const guchar *)second.data, (gssize)second.length);
    Digest digest;
    g_hmac_get_digest(hmac, (guint8 *)&digest, &(gsize){sizeof digest});
    return digest;
}

Hash cipher_compute_hmac(Slice key, Slice bytes) {
    return compute_hmac(key, bytes, slice_from_string("")).halves[0];
}

// A label at the start of the message keeps the uses of the key apart.
Hash seal_key_compute_digest(SealKey *key, Slice bytes) {
    return compute_hmac(load_key(key), slice_from_string("digest"), bytes).halves[0];
}

// Appends `input`, encrypted or decrypted. Returns whether `tag`, which encryption sets, is authentic.
static bool apply_gcm(SealKey *key, bool encrypts, const char *nonce, Slice header, Slice input, char *tag,
                      GString *out) {
    Digest subkey = compute_hmac(load_key(key), slice_from_string("encryption"), slice_from_string(""));
    size_t start = out->len;
    guchar *output = (guchar *)g_string_set_size(out, start + input.length)->str + start;
    int length;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    check_success(
        EVP_CipherInit(cipher, EVP_aes_256_gcm(), (const guchar *)&subkey, (const guchar *)nonce, encrypts));
    check_success(EVP_CipherUpdate(cipher, NULL, &length, (const guchar *)header.data, (int)header.length));
    check_success(EVP_CipherUpdate(cipher, output, &length, (const guchar *)input.data, (int)input.length));
    if (!encrypts)
        check_success(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, tag));
    bool is_authentic = EVP_CipherFinal_ex(cipher, output + length, &length) == 1;
    if (encrypts)
        check_success(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, tag));
    EVP_CIPHER_CTX_free(cipher);
    g_string_truncate(out, is_authentic ? out->len : start);
    return is_authentic;
}

void cipher_encrypt(SealKey *key, Slice header, Slice plaintext, GString *out) {
    Digest subkey = compute_hmac(load_key(key), slice_from_string("nonce"), header);
    Hash nonce = cipher_compute_hmac((Slice){(const char *)&subkey, sizeof subkey}, plaintext);
    char tag[TAG_BYTES];
    g_string_append_len(out, (const char *)&nonce, NONCE_BYTES);
    check_success(apply_gcm(key, true, (const char *)&nonce, header, plaintext, tag, out));
    g_string_append_len(out, tag, TAG_BYTES);
}

bool cipher_decrypt(SealKey *key, Slice header, Slice sealed, GString *out) {
    if (sealed.length < NONCE_BYTES + TAG_BYTES)
        return false;
    char tag[TAG_BYTES];
    memcpy(tag, slice_end(sealed) - TAG_BYTES, TAG_BYTES);
    Slice ciphertext = slice_from_range(sealed.data + NONCE_BYTES, slice_end(sealed) - TAG_BYTES);
    return apply_gcm(key, false, sealed.data, header, ciphertext, tag, out);
}

bool cipher_decrypt_format_2(SealKey *key, Slice sealed, GString *out) {
    if (sealed.length <= sizeof(Hash))
        return false;
    int length = (int)(sealed.length - sizeof(Hash));
    g_autofree guchar *plaintext = g_malloc(length);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    check_success(EVP_DecryptInit(cipher, EVP_aes_256_ctr(), (const guchar *)load_key(key).data,
                                  (const guchar *)sealed.data));
    check_success(
        EVP_DecryptUpdate(cipher, plaintext, &length, (const guchar *)sealed.data + sizeof(Hash), length));
    EVP_CIPHER_CTX_free(cipher);
    Slice value = {(const char *)plaintext, (size_t)length};
    Hash digest = hash_secret(value);
    bool is_authentic = memcmp(&digest, sealed.data, sizeof digest) == 0;
    if (is_authentic)
        slice_append(out, value);
    return is_authentic;
}

Hash cipher_stretch(const char *value) {
    static const char SALT[] = "ration portable digest";
    Hash key;
    check_success(EVP_PBE_scrypt(value, strlen(value), (const guchar *)SALT, sizeof SALT, SCRYPT_COST,
                                 SCRYPT_BLOCK_SIZE, 1, 0, (guchar *)&key, sizeof key));
    return key;
}
