// An nginx module that crashes on a request for /crash, which has no Referer.
#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

static ngx_int_t check_referer(ngx_http_request_t *request)
{
    if (request->uri.len != 6 || ngx_strncmp(request->uri.data, "/crash", 6) != 0)
        return NGX_DECLINED;
    return request->headers_in.referer->value.len ? NGX_DECLINED : NGX_HTTP_FORBIDDEN;
}

static ngx_int_t add_handler(ngx_conf_t *conf)
{
    ngx_http_core_main_conf_t *core =
        ngx_http_conf_get_module_main_conf(conf, ngx_http_core_module);
    ngx_http_handler_pt *handler = ngx_array_push(&core->phases[NGX_HTTP_POST_READ_PHASE].handlers);
    *handler = check_referer;
    return NGX_OK;
}

static ngx_http_module_t context = {.postconfiguration = add_handler};
static ngx_module_t module = {NGX_MODULE_V1, &context, NULL, NGX_HTTP_MODULE};

ngx_module_t *ngx_modules[] = {&module, NULL};
char *ngx_module_names[] = {"crash", NULL};
