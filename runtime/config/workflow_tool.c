#include "config/workflow_tool.h"

#include "config/job.h"
#include "config/parse/read.h"
#include "format/json/scan.h"
#include "format/json/write.h"

enum { MAX_NAME_LENGTH = 128 };
#define DEFAULT_TIMEOUT (5 * MINUTE)
// Short, because an MCP client handles a retry delay better than a long blocking call.
#define DEFAULT_WAIT (30 * SECOND)

typedef enum { TYPE_STRING, TYPE_NUMBER, TYPE_INTEGER, TYPE_BOOLEAN, TYPE_LIST } ParamType;
static const char *const TYPES[] = {"string", "number", "integer", "boolean", "list", NULL};
static const char *const ITEM_TYPES[] = {"string", "number", "integer", "boolean", NULL};

// The state for converting one parameter to JSON Schema.
typedef struct {
    Fields fields;
    GString *schema;
    ParamType type; // of a list: that of its items
    bool is_list;
} ParamReader;

static bool has_type(Slice value, ParamType type) {
    JsonKind kind = json_get_kind(value);
    return type == TYPE_BOOLEAN   ? kind == JSON_TRUE || kind == JSON_FALSE
           : type == TYPE_INTEGER ? kind == JSON_NUMBER && json_parse_integer(value, &(int64_t){0})
                                  : kind == JSON_NUMBER;
}

// Converts `text` to the parameter's type, so that a string such as the ticker 7203 remains a string.
static void write_value(ParamReader *param, const char *key, const char *text, GString *out) {
    Slice value;
    if (param->type == TYPE_STRING)
        json_write_string(out, slice_from_string(text));
    else if (json_check(slice_from_string(text), &value, NULL) && has_type(value, param->type))
        slice_append(out, value);
    else
        fields_add_error(&param->fields, key, "`%s` must be of the type %s", key, TYPES[param->type]);
}

static void write_values(ParamReader *param, const char *key, char **texts) {
    g_string_append_c(param->schema, '[');
    for (char **text = texts; *text; text++)
        write_value(param, key, *text, g_string_append(param->schema, text == texts ? "" : ","));
    g_string_append_c(param->schema, ']');
}

// `min` and `max` bound a number, the length of a string, or the count of a list's items.
static void read_bound(ParamReader *param, const char *key, const char *number_keyword) {
    g_autofree char *text = fields_read_string(&param->fields, key);
    if (!text)
        return;
    if (param->is_list || param->type == TYPE_STRING) {
        g_string_append_printf(param->schema, ",\"%s%s\":", key, param->is_list ? "Items" : "Length");
        json_write_integer(param->schema, fields_read_integer(&param->fields, key, 0, INT32_MAX, 0));
    } else if (param->type == TYPE_BOOLEAN) {
        fields_add_error(&param->fields, key, "a boolean has no `%s`", key);
    } else {
        json_write_key(param->schema, number_keyword);
        write_value(param, key, text, param->schema);
    }
}

// Appends the schema keywords that apply to a scalar value, or to each item of a list.
static void read_value_rules(ParamReader *param) {
    json_write_text(param->schema, "type", TYPES[param->type]);
    g_auto(GStrv) choices = fields_read_strings(&param->fields, "choices");
    if (choices && !*choices)
        fields_add_error(&param->fields, "choices", "`choices` is empty, so no value would pass");
    if (choices) {
        json_write_key(param->schema, "enum");
        write_values(param, "choices", choices);
    }
    g_autofree char *pattern = fields_read_string(&param->fields, "pattern");
    if (!pattern)
        return;
    g_autoptr(GRegex) compiled = g_regex_new(pattern, 0, 0, NULL);
    if (!compiled || param->type != TYPE_STRING)
        fields_add_error(&param->fields, "pattern", "`pattern` must be a regular expression, for a string");
    json_write_text(param->schema, "pattern", pattern);
}

static void read_default(ParamReader *param) {
    g_auto(GStrv) texts = fields_read_strings(&param->fields, "default");
    if (!texts)
        return;
    json_write_key(param->schema, "default");
    if (param->is_list)
        write_values(param, "default", texts);
    else if (fields_read_node(&param->fields, "default")->kind == YAML_TEXT)
        write_value(param, "default", texts[0], param->schema);
    else
        fields_add_error(&param->fields, "default", "`default` is a list, so say `type: list`");
}

// Infers the type of an untyped `value` by the same rules as ration.params.
static ParamType infer_type(const YamlNode *value) {
    if (value && value->kind == YAML_LIST)
        return TYPE_LIST;
    if (!value || !value->is_plain || !yaml_is_literal(slice_from_string(value->text)))
        return TYPE_STRING;
    return has_type(slice_from_string(value->text), TYPE_BOOLEAN) ? TYPE_BOOLEAN : TYPE_NUMBER;
}

// Appends the parameter's schema. Returns whether it is required.
static bool read_param(Fields *parent, const YamlNode *node, GString *schema) {
    // `years: integer` is short for `years: {type: integer}`.
    g_autoptr(YamlNode) map = node->kind == YAML_TEXT ? yaml_new(YAML_MAP, node) : yaml_ref(node);
    g_autoptr(YamlNode) type_key = yaml_new_scalar(slice_from_string("type"), true, node);
    if (map != node)
        yaml_put(map, type_key, yaml_ref(node));

    ParamReader param = {.fields = fields_open_into(parent->errors, map, "a parameter"), .schema = schema};
    Fields *fields = &param.fields;
    param.type = (ParamType)fields_read_choice(fields, "type", TYPES,
                                               (int)infer_type(fields_read_node(fields, "default")));
    param.is_list = param.type == TYPE_LIST;
    if (param.is_list)
        param.type = (ParamType)fields_read_choice(fields, "items", ITEM_TYPES, TYPE_STRING);
    else if (fields_read_node(fields, "items"))
        fields_add_error(fields, "items", "`items` is for `type: list`");

    g_string_append(schema, param.is_list ? "{\"type\":\"array\",\"items\":{" : "{");
    read_value_rules(&param);
    g_string_append(schema, param.is_list ? "}" : "");
    read_bound(&param, "min", "minimum");
    read_bound(&param, "max", "maximum");
    read_default(&param);
    g_autofree char *description = fields_read_string(fields, "description");
    if (description)
        json_write_text(schema, "description", description);
    g_string_append_c(schema, '}');

    bool is_required = fields_read_boolean(fields, "required", false);
    if (is_required && fields_read_node(fields, "default"))
        fields_add_error(fields, "default", "a required parameter has no use for a `default`");
    fields_close(fields, NULL);
    return is_required;
}

bool workflow_tool_is_paging_argument(const char *argument) {
    return g_str_equal(argument, WORKFLOW_TOOL_OFFSET_ARGUMENT) ||
           g_str_equal(argument, WORKFLOW_TOOL_RUN_ARGUMENT);
}

static void check_param_name(Fields *fields, const YamlNode *name) {
    if (!is_entry_name(name->text))
        fields_take_error(fields, yaml_create_error(name, "a parameter's name " ENTRY_NAME_RULE));
    else if (workflow_tool_is_paging_argument(name->text))
        fields_take_error(
            fields,
            yaml_create_error(name, "every tool takes `%s`, for paging; choose another name", name->text));
    else if (yaml_get(fields_read_node(fields, "fixed"), name->text))
        fields_take_error(fields,
                          yaml_create_error(name, "`%s` is under both `params` and `fixed`", name->text));
}

static char *read_schema(Fields *fields) {
    const YamlNode *params = fields_read_map(fields, "params");
    GString *schema = g_string_new("{\"type\":\"object\",\"properties\":{");
    g_autoptr(GString) required = g_string_new(NULL);
    for (guint i = 0; i < yaml_get_count(params); i++) {
        const YamlNode *name = yaml_get_key(params, i);
        check_param_name(fields, name);
        json_write_key(schema, name->text);
        if (read_param(fields, yaml_get_item(params, i), schema))
            json_write_string(g_string_append(required, required->len ? "," : ""),
                              slice_from_string(name->text));
    }
    json_write_key(schema, WORKFLOW_TOOL_OFFSET_ARGUMENT);
    g_string_append(schema,
                    "{\"type\":\"integer\",\"minimum\":0,\"description\":"
                    "\"For the next page: page.nextOffset of the last answer. Later pages are free.\"}");
    json_write_key(schema, WORKFLOW_TOOL_RUN_ARGUMENT);
    g_string_append(
        schema, "{\"type\":\"integer\",\"minimum\":1,\"description\":"
                "\"The run of an earlier answer: to page through it, or to continue it if it stopped.\"}");
    g_string_append_printf(schema, "},\"required\":[%s],\"additionalProperties\":false}", required->str);
    return g_string_free(schema, false);
}

static void workflow_tool_free(void *data) {
    WorkflowTool *tool = data;
    g_free(tool->name);
    g_free(tool->description);
    g_free(tool->script);
    g_free(tool->file);
    g_free(tool->working_directory);
    g_free(tool->source_location);
    g_free(tool->schema);
    g_strfreev(tool->fixed_params);
    g_free(tool);
}

static bool is_tool_name(const char *name) {
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.");
    return length > 0 && length <= MAX_NAME_LENGTH && !name[length] && *name != '-';
}

static WorkflowTool *read_workflow_tool(const YamlNode *name, const YamlNode *node, GPtrArray *errors) {
    Fields fields = fields_open_into(errors, node, "a tool");
    if (!is_tool_name(name->text))
        fields_take_error(
            &fields,
            yaml_create_error(
                name, "a tool's name is up to %d letters, digits, _, - and ., and does not start with -",
                MAX_NAME_LENGTH));
    WorkflowTool *tool = g_new0(WorkflowTool, 1);
    tool->name = g_strdup(name->text);
    tool->file = g_canonicalize_filename(name->file, NULL);
    tool->working_directory = g_path_get_dirname(tool->file);
    tool->source_location = yaml_format_location(name);
    tool->script = fields_require(&fields, "script") ? fields_read_path(&fields, "script") : NULL;
    tool->description = fields_read_required_string(&fields, "description");
    tool->schema = read_schema(&fields);
    tool->fixed_params = params_read(&fields, "fixed");
    tool->timeout = fields_read_duration(&fields, "timeout", DEFAULT_TIMEOUT);
    tool->memory_limit_bytes = fields_read_size(&fields, "memory", DEFAULT_MEMORY_LIMIT_BYTES);
    tool->max_wait = fields_read_duration(&fields, "wait", DEFAULT_WAIT);
    tool->max_calls = fields_read_integer(&fields, "max_calls", 0, MAX_QUOTA_UNITS, -1);
    tool->is_read_only = fields_read_boolean(&fields, "read_only", false);
    if (!fields_close(&fields, NULL))
        g_clear_pointer(&tool, workflow_tool_free);
    return tool;
}

static bool is_overridden(const GPtrArray *layers, guint index, const char *name) {
    while (++index < layers->len)
        if (yaml_get(layers->pdata[index], name))
            return true;
    return false;
}

static int compare_tool_names(const void *a, const void *b) {
    return strcmp((*(const WorkflowTool *const *)a)->name, (*(const WorkflowTool *const *)b)->name);
}

GPtrArray *workflow_tools_read(const Config *config, GPtrArray *errors) {
    GPtrArray *tools = g_ptr_array_new_with_free_func(workflow_tool_free);
    const GPtrArray *layers = config_get_tools(config);
    for (guint layer = 0; layer < layers->len; layer++) {
        const YamlNode *entries = layers->pdata[layer];
        for (guint i = 0; i < yaml_get_count(entries); i++) {
            const YamlNode *name = yaml_get_key(entries, i), *node = yaml_get_item(entries, i);
            WorkflowTool *tool = yaml_is_removal(node) || is_overridden(layers, layer, name->text)
                                     ? NULL
                                     : read_workflow_tool(name, node, errors);
            if (tool)
                g_ptr_array_add(tools, tool);
        }
    }
    g_ptr_array_sort(tools, compare_tool_names);
    return tools;
}

const WorkflowTool *workflow_tools_find(const GPtrArray *tools, const char *name) {
    for (guint i = 0; i < tools->len; i++)
        if (g_str_equal(((const WorkflowTool *)tools->pdata[i])->name, name))
            return tools->pdata[i];
    return NULL;
}
