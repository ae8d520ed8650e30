#include "collect/inject/osrt/osrt.h"

#define NUMBER_FIELD                                      \
    {                                                     \
        NULL, SONDE_WIRE_ARG_OBJECT, SONDE_WIRE_VALUE_INT \
    }
#define ADDRESS_FIELD                                         \
    {                                                         \
        NULL, SONDE_WIRE_ARG_OBJECT, SONDE_WIRE_VALUE_ADDRESS \
    }
#define RESULT_FIELD                                      \
    {                                                     \
        NULL, SONDE_WIRE_ARG_RESULT, SONDE_WIRE_VALUE_INT \
    }
#define BYTES_FIELD                                      \
    {                                                    \
        NULL, SONDE_WIRE_ARG_BYTES, SONDE_WIRE_VALUE_INT \
    }

// A field with neither a name nor a meaning is left out of the report.
static const sonde_guest_field fields[][SONDE_CALL_VALUES] = {
    [SONDE_OS_PLAIN] = {{0}, RESULT_FIELD},
    [SONDE_OS_NUMBER] = {NUMBER_FIELD, RESULT_FIELD},
    [SONDE_OS_ADDRESS] = {ADDRESS_FIELD, RESULT_FIELD},
    [SONDE_OS_TRANSFER] = {NUMBER_FIELD, RESULT_FIELD, BYTES_FIELD},
    [SONDE_OS_MAPPING] = {ADDRESS_FIELD, RESULT_FIELD, BYTES_FIELD},
    [SONDE_OS_CONDITION] = {ADDRESS_FIELD,
                            RESULT_FIELD,
                            {"mutex", SONDE_WIRE_ARG_NONE, SONDE_WIRE_VALUE_ADDRESS}},
};

// Two threads may both define it, which does no harm.
sonde_guest_shape_id sonde_os_define(sonde_os_function *function)
{
    sonde_guest_shape_id shape = sonde_define_shape(&(sonde_guest_shape){
        .collector = "osrt",
        .name = function->name,
        .type = SONDE_WIRE_SPAN,
        .kind = SONDE_WIRE_KIND_OS,
        .action = function->action,
        .flags = function->flags,
        .field_count = SONDE_CALL_VALUES,
        .fields = fields[function->fields],
    });
    atomic_store_explicit(&function->shape, shape, memory_order_release);
    return shape;
}
