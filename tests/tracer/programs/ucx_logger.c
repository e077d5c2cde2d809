/* Preloaded under MPICH, it logs the messages that MPICH passes to UCX, in the format of oracle.h.
 *
 * Set MPIR_CVAR_NOLOCAL=1, so that no message uses shared memory. MPICH creates its endpoints in rank order.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static ucp_ep_h endpoints[256];
static int endpoint_count;
static FILE *log_file;

ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *endpoint) {
    ucs_status_t status = NEXT(ucp_ep_create)(worker, params, endpoint);
    endpoints[endpoint_count++] = *endpoint;
    return status;
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h endpoint, const void *buffer, size_t count, ucp_tag_t tag,
                                  const ucp_request_param_t *params) {
    int sender = atoi(getenv("PMI_RANK")), receiver = 0;
    char name[32];
    snprintf(name, sizeof name, "expected.%d", sender);
    if (!log_file) log_file = fopen(name, "w");
    while (endpoints[receiver] != endpoint) receiver++;
    /* `count` is a size in bytes only for contiguous data. */
    if (!(params->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) || params->datatype == ucp_dt_make_contig(1))
        fprintf(log_file, "%d %d collective %zu\n", sender, receiver, count);
    return NEXT(ucp_tag_send_nbx)(endpoint, buffer, count, tag, params);
}
