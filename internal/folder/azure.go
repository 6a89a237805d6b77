package folder

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// azure is a prefix in a container of Azure's Blob Storage.
type azure struct {
	client *container.Client
	prefix string
}

func newAzure(u *url.URL) (_ Folder, err error) {
	a, account := &azure{prefix: prefixOf(u)}, os.Getenv("AZURE_STORAGE_ACCOUNT")
	connection, key, token := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN")
	switch {
	case u.RawQuery != "" || connection == "" && (account == "" || key+token == ""):
		return nil, errors.New("write it as azblob://CONTAINER/PREFIX, and set AZURE_STORAGE_CONNECTION_STRING, " +
			"or AZURE_STORAGE_ACCOUNT and one of AZURE_STORAGE_KEY and AZURE_STORAGE_SAS_TOKEN")
	case key != "":
		connection = cmp.Or(connection, "AccountName="+account+";AccountKey="+key)
	default:
		connection = cmp.Or(connection, "AccountName="+account+";SharedAccessSignature="+strings.TrimPrefix(token, "?"))
	}
	a.client, err = container.NewClientFromConnectionString(connection, u.Host, nil)
	return a, err
}

// azureError leaves out the request's URL, which may hold a token.
func azureError(err error) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		err = errors.New("Azure answers " + answer.ErrorCode)
		switch bloberror.Code(answer.ErrorCode) {
		case bloberror.ContainerNotFound:
			return fmt.Errorf("%w (%w)", ErrNoBucket, err)
		case bloberror.BlobAlreadyExists:
			return fmt.Errorf("%w (%w)", fs.ErrExist, err)
		}
		return withStatus(answer.StatusCode, err)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

func (a *azure) List(ctx context.Context) ([]Entry, error) { return a.list(ctx, a.prefix) }

func (a *azure) Names(ctx context.Context, subfolder string) ([]string, error) {
	return namesOf(a.list(ctx, a.prefix+subfolder+"/"))
}

func (a *azure) list(ctx context.Context, prefix string) (files []Entry, _ error) {
	for pages := a.client.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Prefix: &prefix}); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, azureError(err)
		}
		for _, item := range page.Segment.BlobItems {
			files = append(files, Entry{strings.TrimPrefix(*item.Name, prefix), *item.Properties.ContentLength})
		}
	}
	return files, nil
}

func (a *azure) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	answer, err := a.client.NewBlobClient(a.prefix+name).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset}})
	return answer.Body, azureError(err)
}

func (a *azure) Put(ctx context.Context, name string, content io.Reader, _ int64) error {
	_, err := a.client.NewBlockBlobClient(a.prefix+name).UploadStream(ctx, content, &blockblob.UploadStreamOptions{BlockSize: partSize})
	return azureError(err)
}

func (a *azure) Remove(ctx context.Context, name string) error {
	_, err := a.client.NewBlobClient(a.prefix+name).Delete(ctx, nil)
	return azureError(err)
}

func (a *azure) Create(ctx context.Context, name string, content []byte) error {
	absent := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	_, err := a.client.NewBlockBlobClient(a.prefix+name).Upload(ctx, streaming.NopCloser(bytes.NewReader(content)), &blockblob.UploadOptions{AccessConditions: absent})
	return azureError(err)
}

// Move passes the bytes through this machine, since Azure's own copy shows an empty blob until it is done.
func (a *azure) Move(ctx context.Context, from, to string) error {
	content, err := a.Open(ctx, from, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := a.Put(ctx, to, content, -1); err != nil {
		return err
	}
	return a.Remove(ctx, from)
}
